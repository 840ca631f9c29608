// Writes values into a window of a new tensor, and a fill around them: gradients and pads.
#include "route/pads.h"

namespace cann_ops::route {
namespace {

// How many times the result a rounded-up pad may take in scratch.
constexpr int64_t kMostGrowth = 4;

struct Write {
  Window<int64_t> window;  // ascending, and not empty
  Operand values;          // which run backwards where the caller's window does
  Fill fill;
  Operand target;  // contiguous, with the window's sizes

  Operand inside() const { return target.seen_as(through(window, target.view)); }
};

Route pad_and_crop(Planner& planner, const Write& write) {
  const Window<int64_t> rounded = rounded_up(write.window);
  if (product(sizes(rounded)) / kMostGrowth > product(sizes(write.window))) {
    return no_route();
  }
  const Operand padded = planner.scratch(write.values, sizes(rounded));
  return pad(rounded, write.values, write.fill, padded.buffer, planner.chip()) +
         planner.one_call(padded.seen_as({0, sizes(write.window), padded.view.strides}),
                          write.target, "a step does not divide its axis, so the pad is cropped");
}

// The AI Core always writes equal runs at one pitch. So the `count` innermost gaps are opened one
// at a time, in parts of one filled scratch buffer, and each makes the runs longer.
Route open_gaps(Planner& planner, const Write& write, size_t count) {
  const int64_t width = write.values.width;
  Move move = move_between(contiguous_view(write.values.view.sizes), write.inside().view, 1);
  int64_t run = move.axes.pop_back().length;
  int64_t runs = product(write.values.view.sizes) / run;

  int64_t room = 0;
  for (int64_t left = runs, dim = move.axes.size(); dim + count > move.axes.size(); --dim) {
    room += left * move.axes[dim - 1].target_stride;
    left /= move.axes[dim - 1].length;
  }
  const Operand parts = planner.scratch(write.values, {room});
  Route route = planner.fill(parts, write.fill);

  Operand source = write.values;
  if (move_between(source.view, contiguous_view(source.view.sizes), width).axes.size() > 1) {
    const Operand compact = planner.scratch(source, source.view.sizes);
    route = route + planner.one_call(source, compact, "the values are made contiguous");
    source = compact;
  }
  int64_t pitch = run;
  for (int64_t offset = 0; count > 0; --count) {
    const Axis axis = move.axes.pop_back();
    const Operand spread = parts.seen_as({offset, {runs, run}, {axis.target_stride, 1}});
    route = route + planner.one_call(source.seen_as({source.view.offset, {runs, run}, {pitch, 1}}),
                                     spread, "the gaps of one axis are opened");
    source = spread;
    offset += runs * axis.target_stride;
    runs /= axis.length;
    run += (axis.length - 1) * axis.target_stride;
    pitch = axis.length * axis.target_stride;
  }
  View from{source.view.offset, {}, {}};
  View to{move.target_offset, {}, {}};
  for (const Axis& axis : move.axes) {
    runs /= axis.length;
    to.sizes.push_back(axis.length);
    to.strides.push_back(axis.target_stride);
    from.strides.push_back(runs * pitch);
  }
  to.sizes.push_back(run);
  to.strides.push_back(1);
  from.strides.push_back(1);
  from.sizes = to.sizes;
  return route + planner.fill(write.target, write.fill) +
         planner.one_call(source.seen_as(from), write.target.seen_as(to),
                          "the runs are now long enough for the AI Core to write");
}

Route write_ascending(Planner& planner, const Write& write) {
  const bool steps_divide = sizes(rounded_up(write.window)) == sizes(write.window);
  Route best = steps_divide ? pad(write.window, write.values, write.fill, write.target.buffer,
                                  planner.chip())
                            : no_route();
  if (best.on_ai_core()) {
    return best;
  }
  keep_better(best, planner.fill(write.target, write.fill) +
                        planner.one_call(write.values, write.inside(),
                                         "the AI Core can write a window with these strides"));
  if (!best.on_ai_core() && !steps_divide) {
    keep_better(best, pad_and_crop(planner, write));
  }
  const size_t gaps =
      move_between(contiguous_view(write.values.view.sizes), write.inside().view, 1).axes.size() -
      1;
  for (size_t count = 1; count < gaps && !best.on_ai_core(); ++count) {
    keep_better(best, open_gaps(planner, write, count));
  }
  return best;
}

Route write_either_way(Planner& planner, Write write) {
  if (!descends(write.values.view)) {
    return write_ascending(planner, write);
  }
  const Operand reversed = planner.scratch(write.values, write.values.view.sizes);
  const Route reversal = planner.move(write.values, reversed, "the values are reversed first");
  write.values = reversed;
  return reversal + write_ascending(planner, write);
}

Fill as_float16(uint8_t number) {
  const int exponent = 31 - __builtin_clz(number | 1U);
  const unsigned bits =
      number == 0 ? 0 : (exponent + 15) << 10 | (number << (10 - exponent) & 1023);
  Fill fill{};
  for (size_t byte = 0; byte < fill.size(); ++byte) {
    fill[byte] = bits >> 8 * (byte % 2);
  }
  return fill;
}

// The AI Core reverses no single bytes before the 950, and pads none before the A2.
Route write_as_float16(Planner& planner, const Write& write) {
  const Operand numbers = planner.float16_scratch(write.values.view.sizes);
  const Operand written = planner.float16_scratch(write.target.view.sizes);
  const Operand values = numbers.seen_as(mirrored(numbers.view, write.values.view));
  return planner.cast(ascending(write.values), numbers) +
         write_either_way(planner, {write.window, values, as_float16(write.fill[0]), written}) +
         planner.cast(written, write.target);
}

}  // namespace

Route plan_write(const Window<int64_t>& window, const Operand& values, const Fill& fill,
                 const cann::Chip& chip) {
  if (is_whole(window)) {
    return plan_read(window, values, chip);
  }
  if (product(sizes(window)) == 0) {
    return {};
  }
  Planner planner(chip);
  const Operand output = contiguous_operand(values.dtype, values.width, sizes(window), kOutput);
  if (is_empty(window)) {
    return planner.fill(output, fill);
  }
  const Operand in_order = values.seen_as(mirrored(values.view, through(window, output.view)));
  const Write write{ascending(window), in_order, fill, output};
  Route best = write_either_way(planner, write);
  // The detour takes three kernels at least.
  if (values.width == 1 && (!best.on_ai_core() || best.verdict.kernels > 3)) {
    keep_better(best, write_as_float16(planner, write));
  }
  return best;
}

}  // namespace cann_ops::route
