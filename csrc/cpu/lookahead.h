#pragma once

#include "cpu/simd.h"

namespace huegen::cpu::HUEGEN_ISA {

// Pieces of maps that a task will soon read or write. A matrix product whose weights are in the cache asks
// for these instead, evenly paced, so that the time of memory and that of arithmetic overlap.
class Lookahead {
 public:
  void add(const float* start, int lines) {
    if (count_ < kCapacity && lines > 0) pieces_[count_++] = {start, lines};
  }

  bool is_used() const { return count_ > 0; }

  // The start of the next lines, or null.
  const float* take(int lines) {
    if (next_ == count_) return nullptr;
    Piece& piece = pieces_[next_];
    const float* start = piece.start;
    piece.start += lines * kBlock, piece.lines -= lines;
    next_ += piece.lines <= 0;
    return start;
  }

 private:
  static constexpr int kCapacity = 256;
  struct Piece {
    const float* start;
    int lines;
  } pieces_[kCapacity];
  int count_ = 0, next_ = 0;
};

}  // namespace huegen::cpu::HUEGEN_ISA
