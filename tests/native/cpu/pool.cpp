// The thread pool, its scratch memory and the container's quota.
#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>
#include <vector>

#include "aclnn_ops/cpu.h"
#include "check.h"
#include "cpu/machine.h"

namespace {

using namespace aclnn_ops::cpu;
namespace fs = std::filesystem;

constexpr double kCostly = 1e9;

int running_threads() {
  return std::distance(fs::directory_iterator("/proc/self/task"), fs::directory_iterator());
}

void check_each_item_runs_once(int64_t items, double cost = kCostly) {
  std::vector<int> runs(items);
  parallel_for(Schedule(items, cost, 1000, kCostly), [&](int64_t item, char* scratch) {
    scratch[999] = 1;  // ThreadSanitizer objects if two threads share it.
    ++runs[item];
  });
  CHECK(std::count(runs.begin(), runs.end(), 1) == items);
}

// Runs `body` on each of `threads` threads; it hangs unless that many take part.
template <class Body>
void on_threads(int threads, const Body& body) {
  std::atomic<int> arrived{0};
  parallel_for(Schedule(threads, kCostly), [&](int64_t, char*) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
    body();
  });
}

void test_small_jobs_start_no_thread() {
  aclnnOpsSetThreadCount(4);
  const int before = running_threads();
  check_each_item_runs_once(100, 1e4);
  CHECK(running_threads() == before);
}

void test_only_a_burst_of_medium_jobs_starts_a_thread() {
  constexpr double kMedium = 1e6;
  CHECK(Schedule(100, kMedium).threads > 1);
  const int before = running_threads();
  for (int i = 0; i < 20; ++i) {
    usleep(1000);
    check_each_item_runs_once(100, kMedium);
  }
  CHECK(running_threads() == before);
  for (int i = 0; i < 1000; ++i) parallel_for(Schedule(2, kMedium), [](int64_t, char*) {});
  CHECK(running_threads() > before);
}

void test_workers_block_signals_and_round_to_nearest() {
  aclnnOpsSetThreadCount(4);
  const pthread_t caller = pthread_self();
  std::fesetround(FE_UPWARD);
  on_threads(4, [caller] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    CHECK(sigismember(&blocked, SIGINT) == !pthread_equal(caller, pthread_self()));
    volatile float one = 1, tiny = 1e-20f;
    CHECK(one + tiny == one);
  });
  volatile float one = 1, tiny = 1e-20f;
  CHECK(one + tiny > one);
  std::fesetround(FE_TONEAREST);
}

void test_concurrent_callers() {
  aclnnOpsSetThreadCount(3);
  std::vector<std::thread> callers;
  for (int i = 0; i < 6; ++i) {
    callers.emplace_back([i] {
      for (int round = 1; round < 300; ++round) {
        check_each_item_runs_once(round);
        if (i == 0) aclnnOpsReleaseScratch();
        if (i == 1) aclnnOpsSetThreadCount(1 + round % 40);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

void test_caller_waits_for_a_stalled_worker() {
  aclnnOpsSetThreadCount(2);
  const pthread_t caller = pthread_self();
  int finished = 0;
  on_threads(2, [&] {
    if (pthread_equal(caller, pthread_self())) return;
    usleep(20000);
    finished = 1;
  });
  CHECK(finished == 1);
}

void test_default_follows_affinity() {
  CHECK(aclnnOpsSetThreadCount(-1) != 0);
  CHECK(aclnnOpsSetThreadCount(0) == 0);
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(aclnnOpsGetThreadCount() == 1);
    aclnnOpsSetThreadCount(3);
    on_threads(3, [&one] {
      cpu_set_t own;
      sched_getaffinity(0, sizeof own, &own);
      CHECK(CPU_EQUAL(&own, &one));
    });
  }).join();
}

int quota_with(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("aclnn_ops_quota_" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const int cores = quota_cores(root);
  fs::remove_all(root);
  return cores;
}

void test_quotas() {
  const auto unified = [](const char* parent, const char* own) {
    return quota_with({{"proc/self/mountinfo", "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw"},
                       {"proc/self/cgroup", "0::/pods/ours"},
                       {"cg/pods/cpu.max", parent},
                       {"cg/pods/ours/cpu.max", own}});
  };
  CHECK(unified("max 100000", "max 100000") == 0);
  CHECK(unified("max 100000", "250000 100000") == 3);
  CHECK(unified("200000 100000", "800000 100000") == 2);
  CHECK(unified("max 100000", "1000 100000") == 1);
  CHECK(unified("", "nonsense") == 0);

  const auto container = [](const char* quota) {
    return quota_with({{"proc/self/mountinfo",
                        "31 1 0:27 /docker/c1 /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "32 1 0:28 /docker/c1 /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"},
                       {"proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/c1/app"},
                       {"cg/cpu,cpuacct/app/cpu.cfs_quota_us", quota},
                       {"cg/cpu,cpuacct/app/cpu.cfs_period_us", "50000"}});
  };
  CHECK(container("200000") == 4);
  CHECK(container("-1") == 0);
  CHECK(quota_with({}) == 0);
}

void test_fork_during_a_call() {
  aclnnOpsSetThreadCount(3);
  std::atomic<bool> stop{false};
  std::thread busy([&stop] {
    while (!stop) check_each_item_runs_once(5000);
  });
  for (int i = 0; i < 30; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      on_threads(3, [] {});
      check_each_item_runs_once(100);
      std::_Exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  stop = true;
  busy.join();
}

void test_failure_to_start_threads() {
  pthread_attr_t usual, impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  aclnnOpsSetThreadCount(4);
  check_each_item_runs_once(100);
  CHECK(running_threads() == 1);
  pthread_setattr_default_np(&usual);
  on_threads(4, [] {});
}

}  // namespace

int main(int argc, char** argv) {
  alarm(300);
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "fork") {
    test_fork_during_a_call();
  } else if (mode == "starved") {
    test_failure_to_start_threads();
  } else {
    test_small_jobs_start_no_thread();
    test_only_a_burst_of_medium_jobs_starts_a_thread();
    test_workers_block_signals_and_round_to_nearest();
    test_concurrent_callers();
    test_caller_waits_for_a_stalled_worker();
    test_default_follows_affinity();
    test_quotas();
  }
}
