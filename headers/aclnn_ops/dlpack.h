// The structures of DLPack 1.0, for the Python package. No library of ours uses them.
#pragma once

#include <stdint.h>

typedef struct {
  uintptr_t data;
  int32_t device_type, device_id, rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} dltensor_view;

// These two have the names of the capsules that hold them.
typedef struct {
  dltensor_view view;
  void* manager;
  void (*deleter)(void*);
} dltensor;

typedef struct {
  uint32_t major, minor;
  void* manager;
  void (*deleter)(void*);
  uint64_t flags;
  dltensor_view view;
} dltensor_versioned;
