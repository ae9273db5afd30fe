// Many threads share arrays, streams, a graph and a tight pool. It is meant for the sanitizers.
//
// core_threads LIBRARY alone|forking
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <random>
#include <thread>

#include "aclnn_ops/sim.h"
#include "client.h"

namespace {

constexpr int kThreads = 12, kRequests = 150, kForks = 30;
constexpr size_t kSlots = 8;

Values counting(size_t size) {
  Values values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// What all requests share. Each good one adds 1 to every slot of `total`.
struct Service {
  Service() {
    must(aclnnCoreBeginGraph, graph.number);
    const Array picked(kSlots);
    gather(graph, ones, slots, picked);
    add_in_place(graph, total, slots, picked);
    must(aclnnCoreEndGraph, graph.number);
  }

  const Array table{counting(1000)}, slots{counting(kSlots)};
  const Array ones{Values(kSlots, 1)}, total{Values(kSlots, 0)};
  const Stream stream;
  const Handle graph;
  std::atomic<int64_t> added{0};
};

void look_up(const Service& service, const Stream& first, const Stream& second, size_t size) {
  const Array index(counting(size)), once(size), twice(size);
  gather(first, service.table, index, once);
  gather(second, service.table, once, twice);
  CHECK(twice.read() == counting(size));
}

// Its update is never applied, and its own result says why.
void send_bad_index(const Service& service, const Stream& stream, int64_t value) {
  const Array index(Values(kSlots, value)), rows(kSlots);
  gather(stream, service.ones, index, rows);
  add_in_place(stream, service.total, service.slots, rows);
  Values values;
  const aclnnCoreFailure failure = describe(rows.read(values));
  CHECK(failure.kind == ACLNN_CORE_BAD_INDEX && failure.value == value);
}

// On a stream of its own, since it makes all work around it suspect.
void fail_a_kernel(const Service& service) {
  const Stream stream;
  const Array rows(kSlots);
  CHECK(FIND(aclrtSetDevice)(0) == 0 && FIND(aclnnOpsSimFailKernel)(stream.raw, 507035) == 0);
  gather(stream, service.ones, service.slots, rows);
  Values values;
  CHECK(describe(rows.read(values)).status == 507035);
}

void serve(Service& service, int seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  auto own = std::make_unique<Stream>();
  for (int i = 0; i < kRequests; ++i) {
    const Stream& stream = random() % 2 ? *own : service.stream;
    const auto kind = random() % 9;
    if (kind <= 1) look_up(service, stream, *own, 1 + random() % 1000);
    if (kind == 2) add_in_place(stream, service.total, service.slots, service.ones);
    if (kind == 3) must(aclnnCoreReplay, service.graph.number, stream.number);
    service.added += kind == 2 || kind == 3;
    if (kind == 4) send_bad_index(service, stream, 100 + seed);
    if (kind == 5) own = std::make_unique<Stream>();  // The old one may still have work.
    if (kind == 6) must(aclnnCoreEmptyCache, device);
    if (kind == 7 && !is_host) fail_a_kernel(service);
    if (kind == 8) {
      const Handle event;
      must(aclnnCoreRecord, service.stream.number, event.number);
      must(aclnnCoreWaitFor, own->number, event.number);
      CHECK(must(aclnnCoreAwait, event.number, true) == 1);
      must(aclnnCoreSynchronizeStream, own->number, true);
    }
  }
}

// A child goes on with cpu, whatever the other threads were doing. Any other device is lost.
void fork_a_child(const Service& service) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);
    Values values;
    if (is_host) {
      look_up(service, service.stream, Stream(), 100);
      must(aclnnCoreReplay, service.graph.number, service.stream.number);
    } else {
      CHECK(describe(service.table.read(values)).kind == ACLNN_CORE_DEVICE_LOST);
    }
    std::_Exit(0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void check_that_nothing_is_left() {
  must(aclnnCoreSynchronizeDevice, device, 0);
  must(aclnnCoreEmptyCache, device);
  aclnnCoreTotals totals;
  must(aclnnCoreGetTotals, device, &totals);
  CHECK(totals.in_use == 0 && totals.cached == 0);
  aclnnOpsUsage usage;
  FIND(aclnnOpsGetUsage)(&usage);
  CHECK(usage.descriptors + usage.executors + usage.streams + usage.events == 0);
  CHECK(FIND(aclnnOpsCountGraphs)() == 0);
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count == 3);
  open_device(arguments[1]);
  {
    Service service;
    // Little more than the live data: each thread holds at most three blocks of 8 KiB.
    must(aclnnCoreSetLimit, device, (kThreads + 2) * 3 * 8192);
    std::vector<std::thread> threads;
    for (int seed = 0; seed < kThreads; ++seed)
      threads.emplace_back(serve, std::ref(service), seed);
    for (int i = 0; i < kForks && arguments[2] == std::string("forking"); ++i)
      fork_a_child(service);
    for (std::thread& thread : threads) thread.join();
    Values total;
    CHECK(describe(service.total.read(total)).kind == ACLNN_CORE_BAD_INDEX);
    CHECK(service.total.read() == Values(kSlots, service.added));
  }
  check_that_nothing_is_left();
}
