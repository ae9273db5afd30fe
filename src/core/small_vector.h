// A vector that keeps its first few items inside itself, since a small call has no time for malloc.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

namespace aclnn_ops::core {

template <class Item, size_t kInside>
class SmallVector {
 public:
  SmallVector() {}
  SmallVector(const SmallVector& other) { *this = other; }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  ~SmallVector() {
    clear();
    free_outside();
  }

  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    reserve(other.size_);
    std::uninitialized_copy(other.begin(), other.end(), items_);
    size_ = other.size_;
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    clear();
    if (other.capacity_ > kInside) {
      free_outside();
      items_ = std::exchange(other.items_, other.inside());
      capacity_ = std::exchange(other.capacity_, kInside);
      size_ = std::exchange(other.size_, 0);
    } else {
      std::uninitialized_move(other.begin(), other.end(), items_);
      size_ = other.size_;
      other.clear();
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Item* begin() { return items_; }
  Item* end() { return items_ + size_; }
  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + size_; }
  Item& operator[](size_t i) { return items_[i]; }
  const Item& operator[](size_t i) const { return items_[i]; }
  Item& back() { return items_[size_ - 1]; }
  bool operator==(const SmallVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  Item& emplace_back() {
    reserve(size_ + 1);
    new (end()) Item;
    return items_[size_++];
  }
  void push_back(Item item) {
    reserve(size_ + 1);
    new (end()) Item(std::move(item));
    ++size_;
  }
  void clear() { truncate(items_); }
  template <class Predicate>
  void remove_if(const Predicate& is_unwanted) {
    truncate(std::remove_if(begin(), end(), is_unwanted));
  }

 private:
  Item* inside() { return reinterpret_cast<Item*>(storage_); }
  void truncate(Item* from) {
    std::destroy(from, end());
    size_ = static_cast<size_t>(from - items_);
  }
  void free_outside() {
    if (capacity_ > kInside) std::allocator<Item>().deallocate(items_, capacity_);
  }
  void reserve(size_t count) {
    if (count > capacity_) grow(std::max(count, 2 * capacity_));
  }
  [[gnu::noinline]] void grow(size_t capacity) {
    Item* larger = std::allocator<Item>().allocate(capacity);
    std::uninitialized_move(begin(), end(), larger);
    std::destroy(begin(), end());
    free_outside();
    items_ = larger;
    capacity_ = capacity;
  }

  Item* items_ = inside();
  size_t size_ = 0;
  size_t capacity_ = kInside;
  alignas(Item) std::byte storage_[kInside * sizeof(Item)];
};

}  // namespace aclnn_ops::core
