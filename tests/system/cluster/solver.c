// solver MIB [wait]: takes that much GPU memory. With `wait` it then names each signal that comes, until a SIGTERM.
#include "scene.h"

static volatile sig_atomic_t terminated;

static void name_signal(int signal, siginfo_t *info, void *context) {
    (void)context;
    const char *lines[2][2] = {{"got USR1\n", "got USR1 from parent\n"}, {"got TERM\n", "got TERM from parent\n"}};
    const char *line = lines[signal == SIGTERM][info->si_pid == getppid()];
    if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(1);
    if (signal == SIGTERM) terminated = 1;
}

static void take_buffer(size_t mib) { allocate(mib * MIB); }

int main(int count, char **words) {
    ASSERT(count > 1);
    use_gpu(0);
    take_buffer(atoi(words[1]));
    if (count == 2) return 0;

    struct sigaction action = {.sa_sigaction = name_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    puts("ready");
    fflush(stdout);
    while (!terminated) usleep(10000);
    // A signal that was passed on as well would come in this time.
    for (unsigned left = 2; left;) left = sleep(left);
    signal(SIGTERM, SIG_DFL);
    raise(SIGTERM);
}
