// Which bytes of a block of device memory have been written.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace aclnn_ops::runtime {

// One bit for each byte. The words are atomic, since the host may copy to one part of a block while
// a kernel writes the next.
class WrittenBytes {
 public:
  explicit WrittenBytes(size_t size)
      : words_(std::make_unique<std::atomic<uint64_t>[]>(size / kBits + 1)) {}

  void set(size_t begin, size_t end, bool written) {
    for (; begin < end; begin = next_word(begin)) {
      std::atomic<uint64_t>& word = words_[begin / kBits];
      const uint64_t bits = mask(begin, end);
      if (bits == ~uint64_t{0}) {
        word.store(written ? bits : 0, std::memory_order_relaxed);
      } else if (written) {
        word.fetch_or(bits, std::memory_order_relaxed);
      } else {
        word.fetch_and(~bits, std::memory_order_relaxed);
      }
    }
  }

  // The first byte from `begin` on that is in that state, or `end`.
  size_t find(size_t begin, size_t end, bool written) const {
    for (; begin < end; begin = next_word(begin)) {
      const uint64_t word = words_[begin / kBits].load(std::memory_order_relaxed);
      const uint64_t found = (written ? word : ~word) & mask(begin, end);
      if (found != 0) return begin / kBits * kBits + static_cast<size_t>(__builtin_ctzll(found));
    }
    return end;
  }

  // A copy of bytes that were never written leaves its target unwritten too.
  void copy(size_t to, const WrittenBytes& source, size_t from, size_t size) {
    bool written = true;
    for (size_t done = 0; done < size; written = !written) {
      const size_t next = source.find(from + done, from + size, !written) - from;
      set(to + done, to + next, written);
      done = next;
    }
  }

 private:
  static constexpr size_t kBits = 64;

  static size_t next_word(size_t byte) { return (byte / kBits + 1) * kBits; }
  // Of the word that holds `begin`.
  static uint64_t mask(size_t begin, size_t end) {
    const size_t count = std::min(end, next_word(begin)) - begin;
    return ~uint64_t{0} >> (kBits - count) << begin % kBits;
  }

  std::unique_ptr<std::atomic<uint64_t>[]> words_;
};

}  // namespace aclnn_ops::runtime
