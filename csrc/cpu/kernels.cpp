// Compiled once for each instruction set, into the namespace that HUEGEN_ISA names.
#include "cpu/histograms.h"
#include "cpu/conv_direct.h"
#include "cpu/conv_enlarging.h"
#include "cpu/conv_winograd.h"
#include "cpu/look_loss.h"
#include "cpu/looks.h"
#include "cpu/maps.h"
#include "cpu/vectors.h"
#include "operator_list.h"

namespace huegen::cpu::HUEGEN_ISA {

enum ConvAlgorithm { kDirect, kWinograd, kEnlarging, kCompactWinograd };  // as in huegen/native/cpu.py

inline void run(const Conv& op, int threads) {
  switch (op.algorithm) {
    case kWinograd:
    case kCompactWinograd:
      return conv_winograd(op, op.algorithm == kCompactWinograd, threads);
    case kEnlarging:
      return conv_enlarging(op, threads);
    default:
      return conv_direct(op, threads);
  }
}

void run(const Operator& any, int threads) {
  std::visit([threads](const auto& op) { run(op, threads); }, any);
}

}  // namespace huegen::cpu::HUEGEN_ISA
