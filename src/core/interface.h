// The core's C interface. It is private: only the Python package of the same release calls it.
//
// Python names each buffer, stream, event and graph by a handle of its own making, a number whose
// lowest byte is that of the device. So a handle has its owner before the core hears of it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// A function's value if it is 0 or more. Otherwise one of the two constants below, or a failure for
// aclnnCoreDescribeFailure.
typedef int64_t aclnnCoreResult;
enum {
  ACLNN_CORE_AGAIN = -1,  // It has waited a while and done nothing. Handle signals, and call again.
  ACLNN_CORE_UNFIT = -2,  // The operands cannot be used as they are. Nothing was done.
};

typedef enum {
  ACLNN_CORE_CALL_FAILED,  // A C call, or a kernel.
  ACLNN_CORE_NO_ROOM,      // The same, but dropping arrays or streams may help.
  ACLNN_CORE_BAD_INDEX,
  ACLNN_CORE_NOT_REPLAYED,
  ACLNN_CORE_STREAM_CLOSED,
  ACLNN_CORE_DEVICE_LOST,
  ACLNN_CORE_REFUSED,  // The text says why.
} aclnnCoreFailureKind;

typedef struct {
  aclnnCoreFailureKind kind;
  int32_t status;
  bool spared_target;  // It kept an update in place from being applied.
  char call[128];
  char text[4096];
  // Of a bad index: its place in C order, its value, and the call that met it. The facts are the
  // operator's number; each operand's type, rank and sizes, or -1 for no array; and the options.
  int64_t position, value;
  int64_t facts[512];
} aclnnCoreFailure;

bool aclnnCoreIsOutOfMemory(int32_t status);

// Each thread keeps its latest few failures, so a signal handler's call does not replace one.
void aclnnCoreDescribeFailure(aclnnCoreResult result, aclnnCoreFailure* failure);

// ---- Types and objects ----

// A type is an aclDataType, plus its size times 2^8. One that can only be moved, as float8 can, has
// the code of the type that carries it, plus 2^16 times its own code or some number above 255.
void aclnnCoreSetNumpyType(int32_t typeNumber, int32_t type);

// An object, a class too, is known by its address. A device array's first field is its owner or
// None, and its second is its record.
typedef struct {
  uintptr_t none, numpy_array, device_array, bytes, tuple;
  size_t header;                    // The bytes before any object's fields.
  size_t bytes_start, tuple_start;  // Where their items begin.
} aclnnCoreObjects;
void aclnnCoreSetObjects(const aclnnCoreObjects* objects);
// For each array in a tuple, writes the type, whether it is writable, the address, the rank, the
// sizes and the strides.
aclnnCoreResult aclnnCoreProbe(uintptr_t tuple, int64_t* fields);
uintptr_t aclnnCoreNumpyAddress(uintptr_t array);

// ---- Devices ----

// The names, between commas, of the functions that aclnnCoreOpen takes. Those that begin with
// aclmdl or aclnn may be null.
const char* aclnnCoreListFunctions(void);
// Returns the device's byte. Without a context, its memory is the host's and its calls run at once.
aclnnCoreResult aclnnCoreOpen(void** functions, void* context, int32_t number);
// The addresses on the device of 32 bytes of zeros, and of a report that holds no fault.
uintptr_t aclnnCoreZeros(uint64_t device);
uintptr_t aclnnCoreCleanReport(uint64_t device);
// Returns whether the device is in saturation mode.
aclnnCoreResult aclnnCoreIsSaturating(uint64_t device);
// From now on nothing touches the device's runtime.
void aclnnCoreLose(uint64_t device);
// Waits for every stream. Unless `thread` is 0, it then raises what no read has, but not for other
// threads' default streams.
aclnnCoreResult aclnnCoreSynchronizeDevice(uint64_t device, uint64_t thread);
aclnnCoreResult aclnnCoreCloseStreams(uint64_t device);
// Frees the dropped streams and graphs that are idle. It fails, once, if a clean-up has.
aclnnCoreResult aclnnCoreTidy(uint64_t device);
// Frees the cached blocks that are idle.
aclnnCoreResult aclnnCoreEmptyCache(uint64_t device);
aclnnCoreResult aclnnCoreSetLimit(uint64_t device, uint64_t bytes);

typedef struct {
  uint64_t in_use, cached, peak;
  uint64_t launches, waits, allocations, uploaded, downloaded;
} aclnnCoreTotals;
aclnnCoreResult aclnnCoreGetTotals(uint64_t device, aclnnCoreTotals* totals);

// Any handle, known or not.
void aclnnCoreRelease(uint64_t handle);

// ---- Calls ----
//
// A call is a row of 64-bit words: its operator; the stream or graph that gets it, or 0 on the host
// if all of its arrays are NumPy's; whether a bad index must leave its outputs untouched; the tuple
// of its operands; and its options. An operand is None, a NumPy array, a device array, a tuple of
// those, or a record in bytes.

// A broadcast view can ask for a call that never ends. None may visit 2 to this power of elements.
enum { ACLNN_CORE_VISIT_BITS = 40 };

// A record's first word, and those that follow it.
enum {
  // A buffer's handle; its address if it is borrowed, else 0; its bytes; the array's offset in
  // bytes; type; rank; sizes. A buffer that is not borrowed gets its memory when it is first used.
  ACLNN_CORE_DENSE,
  ACLNN_CORE_STRIDED,   // The same, and then strides in elements.
  ACLNN_CORE_NUMBER,    // Type, and two words of bits.
  ACLNN_CORE_NUMBERS,   // A count, and so many records.
  ACLNN_CORE_INTEGERS,  // A count of bytes, and those, padded to whole words.
  ACLNN_CORE_FLOATS,
  ACLNN_CORE_BOOLS,
  ACLNN_CORE_TEXT,
};

// What stage one's parameters are for. The first eight take an operand, and the others an option.
typedef enum {
  ACLNN_CORE_IN,
  ACLNN_CORE_INDEX,        // An input whose values the kernel checks.
  ACLNN_CORE_OUT,          // All of it is written.
  ACLNN_CORE_OUT_OR_SELF,  // The same, but it may be the first operand.
  ACLNN_CORE_TARGET,       // The same, and then a bad index spares it.
  ACLNN_CORE_PATCH,        // Updated behind a gate, so it takes no bad index from the inputs.
  ACLNN_CORE_UPDATE,       // Read and written.
  // A number or a list; of an array only the layout counts, for the facts of a failure. A parameter
  // is null if its operand is not of its kind.
  ACLNN_CORE_VALUE,
  ACLNN_CORE_INTEGER,
  ACLNN_CORE_REAL,  // The bits of a double, or of a float.
  ACLNN_CORE_AXES,  // An aclIntArray, as one bit for each axis.
} aclnnCoreRole;

// How the kernel sees a call's operands. Where that depends on dim, it is the first option.
typedef enum {
  ACLNN_CORE_AS_IS,  // Somebody else's operator: nothing is checked.
  ACLNN_CORE_PLAIN,
  ACLNN_CORE_COPY,  // The runtime copies the first operand to the second.
  // CANN's operators know nothing of reports, so these two stand between them and the books.
  ACLNN_CORE_REPORT,  // The first operand, as an INDEX, is copied to the call's report.
  // For an update in place. The reports that can stop it are merged into the call's own, and that
  // is copied to the first operand.
  ACLNN_CORE_GATE,
  ACLNN_CORE_GATHER,
  ACLNN_CORE_GATHER_SLICES,
  ACLNN_CORE_SCATTER,
  ACLNN_CORE_SCATTER_SLICES,
  ACLNN_CORE_SEGMENTS,
  ACLNN_CORE_NORMALIZE,
  ACLNN_CORE_STANDARDIZE,
  ACLNN_CORE_STATISTICS,  // As plain, but it computes with its operands.
} aclnnCoreForm;

typedef struct {
  aclnnCoreRole role;
  int32_t position;  // Among the operands, or among the options.
} aclnnCoreParameter;

typedef struct {
  int64_t number;  // For the facts of a failure.
  const char* name;
  void *stage_one, *stage_two;  // Without them, a call only passes on its order and its faults.
  bool is_ours;
  bool is_loaded;  // By load_operator: formats go by rank, and no type is disguised as another.
  aclnnCoreForm form;
  int32_t operand_count, option_count, parameter_count;
  const aclnnCoreParameter* parameters;
} aclnnCoreOperator;

// Returns the word for an operator, which lasts as long as the process.
aclnnCoreResult aclnnCoreDefine(uint64_t device, const aclnnCoreOperator* definition);
// Returns whether any of its device arrays has an owner.
aclnnCoreResult aclnnCoreRun(const char* call);
// Launches nothing, but books a bad index that the host has found.
aclnnCoreResult aclnnCoreBlame(const char* call, int64_t position, int64_t value);

// ---- Arrays, each given by its record, or else as a NumPy array ----

// Returns the address of the first element. New memory is ready in the order of the stream, or
// without one, at once.
aclnnCoreResult aclnnCoreLocate(const char* array, uint64_t stream);
// Fills a new dense array from the host.
aclnnCoreResult aclnnCoreUpload(const char* array, uintptr_t source);

typedef enum {
  ACLNN_CORE_READ,    // Raises the array's faults.
  ACLNN_CORE_PEEK,    // Does not, but returns whether the contents are garbage.
  ACLNN_CORE_EXPORT,  // Raises them, and waits for its readers too.
} aclnnCoreReading;
// Waits for an array's contents, and copies its extent to a dense NumPy array unless that is 0.
aclnnCoreResult aclnnCoreRead(const char* array, uintptr_t target, aclnnCoreReading reading);
// Whether it comes from an index that is bad, or not yet known to be good. It does not wait.
aclnnCoreResult aclnnCoreIsSuspect(const char* array);
// Whether all work on a buffer has finished.
aclnnCoreResult aclnnCoreIsIdle(uint64_t buffer);

// Of two arrays on one device. A null record stands for the NumPy array beside it.
enum { ACLNN_CORE_APART, ACLNN_CORE_OVERLAPPING, ACLNN_CORE_SAME };
aclnnCoreResult aclnnCoreOverlap(const char* first, uintptr_t firstNumpy, const char* second,
                                 uintptr_t secondNumpy);

// These return an address on the host: of pinned memory, and of a block of cpu's pool.
aclnnCoreResult aclnnCoreAllocatePinned(uint64_t handle, uint64_t bytes);
aclnnCoreResult aclnnCoreAllocateResult(uint64_t handle, uint64_t bytes);

// ---- Streams, events and graphs ----

// Returns the aclrtStream. `thread` is the one whose default stream it is, or 0. With `borrows`, it
// works for the stream `lender`.
aclnnCoreResult aclnnCoreCreateStream(uint64_t stream, uint64_t thread, bool borrows,
                                      uintptr_t lender);
// Waits, and raises what no read has. Without `mayWait` it returns 1 unless the stream is idle.
aclnnCoreResult aclnnCoreSynchronizeStream(uint64_t stream, bool mayWait);
aclnnCoreResult aclnnCoreCloseStream(uint64_t stream);

aclnnCoreResult aclnnCoreRecord(uint64_t stream, uint64_t event);
// Returns 1, and does nothing, if only the host can wait for the event.
aclnnCoreResult aclnnCoreWaitFor(uint64_t stream, uint64_t event);
// Returns whether the event has happened.
aclnnCoreResult aclnnCoreAwait(uint64_t event, bool mayWait);
aclnnCoreResult aclnnCoreElapsed(uint64_t start, uint64_t end, float* milliseconds);

aclnnCoreResult aclnnCoreBeginGraph(uint64_t graph);
aclnnCoreResult aclnnCoreEndGraph(uint64_t graph);
aclnnCoreResult aclnnCoreReplay(uint64_t graph, uint64_t stream);
aclnnCoreResult aclnnCoreCloseGraph(uint64_t graph);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
