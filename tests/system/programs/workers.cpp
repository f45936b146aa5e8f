// Threads that allocate and throw while another forks.
#include <cstdio>
#include <future>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

static size_t work(size_t seed) {
    size_t sum = 0;
    for (size_t step = 0; step < 100; step++) try {
        throw std::vector<char>((seed + step) % 40 << 16).size();
    } catch (size_t size) {
        sum += size;
    }
    return sum;
}

int main() {
    std::vector<std::future<size_t>> sums;
    for (size_t seed = 0; seed < 8; seed++) sums.push_back(std::async(std::launch::async, work, seed));
    for (int child = 0; child < 20; child++) fork() ? (void)wait(nullptr) : _exit(0);
    for (auto &sum : sums) std::printf("%zu\n", sum.get());
}
