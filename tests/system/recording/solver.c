// A CUDA program that does what its arguments say, in order.
int main(int argc, char **argv) {
    for (char **word = argv + 1; *word; word++) {
        if (!strcmp(*word, "take")) use_gpu(0), allocate(GIB);
        if (!strcmp(*word, "wait")) wait_for_test();
        if (!strcmp(*word, "demote")) CHECK(setuid(65534));
        if (!strcmp(*word, "stop")) raise(SIGTSTP);
        if (!strcmp(*word, "fill"))
            while (try_allocate(64 * MIB) == CUDA_SUCCESS) continue;
        if (!strcmp(*word, "churn"))
            for (int i = 0; i < 100; i++, usleep(2000)) {
                CHECK(cuMemFree_v2(allocate((i + 1) * 2 * MIB)));
                allocate_async(MIB, 0);
                if (i % 10 == 0) CHECK(system("true"));
            }
        if (!strcmp(*word, "count")) {
            sigset_t interrupt = {0};
            sigaddset(&interrupt, SIGINT);
            sigprocmask(SIG_BLOCK, &interrupt, NULL);
            puts("counting");
            int count = sigwaitinfo(&interrupt, NULL) == SIGINT;
            while (sigtimedwait(&interrupt, NULL, &(struct timespec){1}) == SIGINT) count++;
            print_figure("interrupts", count);
        }
    }
    puts("finished");
}
