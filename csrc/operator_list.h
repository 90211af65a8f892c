#pragma once

#include <variant>

#include "operators.h"

namespace huegen {

using Operator = std::variant<DenseWave, Repeat, Load, Store, Upsample, Conv, InstanceNorm, ToRgb, Histogram,
                              ApplyLut, ApplyGrid, ShiftPlanes, Binning, SmoothLut, LookLoss>;

}  // namespace huegen
