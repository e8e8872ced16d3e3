#include <weft/graph/compiler/free_space.h>
#include <weft/graph/compiler/plan.h>

#include <algorithm>
#include <map>
#include <random>

#include "support/matchers.h"

namespace weft::detail {
namespace {

class Dice {
 public:
  int64_t below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }

 private:
  std::mt19937 engine_{1};
};

/// The offset of every element, in row-major order.
std::vector<int64_t> offsets_of(const View& view) {
  std::vector<int64_t> offsets{view.offset};
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    for (const int64_t start : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < view.shape[axis]; ++i) offsets.push_back(start + i * view.strides[axis]);
    }
  }
  return offsets;
}

/// The only strides that could reach `offsets` in this shape: the distance of one step along each axis.
View best_fit(const std::vector<int64_t>& offsets, const Shape& shape) {
  View view = View::dense(0, {shape});
  view.offset = offsets[0];
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) view.strides[axis] = offsets[view.strides[axis]] - offsets[0];
  }
  return view;
}

Shape random_factors(Dice& dice, int64_t elements) {
  Shape shape;
  for (int64_t axes = dice.below(4); axes > 0; --axes) {
    int64_t size = 1 + dice.below(6);
    while (elements % size != 0) --size;
    shape.push_back(size);
    elements /= size;
  }
  shape.push_back(elements);
  return shape;
}

TEST(View, ReshapesExactlyWhenSomeStridesCould) {
  Dice dice;
  for (int trial = 0; trial < 3000; ++trial) {
    View view = View::dense(0, {random_factors(dice, 24)});
    const int axis = static_cast<int>(dice.below(view.shape.rank()));
    view.strides[axis] *= dice.below(4) - 1;  // reversed, broadcast, dense or with gaps
    view.offset = 100;
    const Shape shape = random_factors(dice, 24);
    const std::vector<int64_t> offsets = offsets_of(view);

    const std::optional<View> reshaped = view.reshaped(shape);

    ASSERT_EQ(reshaped.has_value(), offsets_of(best_fit(offsets, shape)) == offsets)
        << to_string(view) << shape;
    ASSERT_TRUE(!reshaped || offsets_of(*reshaped) == offsets) << to_string(view) << shape;
    ASSERT_EQ(view.is_dense(), offsets == offsets_of({0, DType::f32, 100, {24}, {1}})) << to_string(view);
  }
}

TEST(View, MovesComposeAsTheyDoOnElements) {
  using Offsets = std::vector<int64_t>;
  const View matrix = View::dense(0, {{2, 3}});
  const View flipped = matrix.window({.start = {1, 0}, .step = {-1, 2}, .shape = {2, 2}});

  EXPECT_EQ(offsets_of(matrix.transposed({1, 0})), (Offsets{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(offsets_of(flipped), (Offsets{3, 5, 0, 2}));
  EXPECT_EQ(offsets_of(flipped.part(1, 1, 1).broadcast({2, 2, 2})), (Offsets{5, 5, 2, 2, 5, 5, 2, 2}));
}

TEST(FreeSpace, HandsOutAlignedDisjointBlocksAndJoinsThemAgain) {
  Dice dice;
  FreeSpace space;
  std::map<int64_t, int64_t> held;  // bytes by offset
  for (int turn = 0; turn < 2000; ++turn) {
    const int64_t bytes = 1 + dice.below(1000);
    const int64_t offset = space.take(bytes);
    ASSERT_EQ(offset % 64, 0);
    ASSERT_LE(offset + bytes, space.extent());
    for (const auto& [start, size] : held) ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
    held[offset] = bytes;
    while (std::ssize(held) > dice.below(60)) {
      const auto block = held.extract(std::next(held.begin(), dice.below(std::ssize(held))));
      space.give_back(block.key(), block.mapped());
    }
  }
  for (const auto& [start, size] : held) space.give_back(start, size);

  EXPECT_EQ(space.take(space.extent() + 1), 0);
}

TEST(Planner, NeverOverlapsTwoLiveBuffers) {
  Dice dice;
  Program program;
  std::vector<View> views{program.add_temporary({{10}})};  // step i writes buffer i
  std::vector<int64_t> last_use{0};
  program.steps.push_back({.op = &def_of(Op::matmul), .outputs = views});
  for (int64_t now = 1; now < 300; ++now) {
    const int64_t read = std::max<int64_t>(now - 1 - dice.below(10), 0);
    views.push_back(program.add_temporary({{10 + 100 * dice.below(4)}}));
    program.steps.push_back({.op = &def_of(Op::matmul), .inputs = {views[read]}, .outputs = {views[now]}});
    last_use[read] = last_use.emplace_back(now);
  }

  const Plan plan = plan_memory(program, {});

  const auto end_of = [&](int64_t buffer) { return plan.offsets[buffer] + program.buffers[buffer].bytes; };
  for (int64_t a = 0; a < std::ssize(views); ++a) {
    ASSERT_LE(end_of(a), plan.arena_bytes);
    for (int64_t b = a + 1; b <= last_use[a]; ++b) {
      ASSERT_TRUE(end_of(a) <= plan.offsets[b] || end_of(b) <= plan.offsets[a]) << a << " and " << b;
    }
  }
  EXPECT_LE(plan.arena_bytes, 11 * 1280);  // at most 11 buffers live at once, of up to 1240 bytes
}

TEST(Verify, RefusesBrokenPrograms) {
  Program empty;
  const View input = View::dense(empty.add_buffer({BufferInfo::Role::input, 0, 16}), {{4}});
  const View temporary = empty.add_temporary({{4}});
  const auto verify_copy = [&](const View& from, const View& to) {
    Program program = empty;
    program.add_copy(from, to);
    verify(program);
  };

  verify_copy(input, temporary);
  EXPECT_ERROR(verify_copy(input, input), "input", "is written");
  EXPECT_ERROR(verify_copy(temporary, temporary), "read before it is written");
  EXPECT_ERROR(verify_copy(input.part(0, 1, 4), temporary), "outside its 16 bytes");
  EXPECT_ERROR(verify_copy(input, temporary.window({{2}, {-1}, {4}})), "outside its 16 bytes");
}

}  // namespace
}  // namespace weft::detail
