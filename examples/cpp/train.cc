// Fits a line by gradient descent. Its batches are made far more slowly than they need be.
#include <stepscope/stepscope.h>

#include <cstdio>
#include <random>
#include <vector>

namespace {

struct Point {
  double x;
  double y;
};

std::vector<Point> MakeBatch(unsigned seed) {
  const stepscope::Span span("make batch");
  std::vector<Point> batch(2000);
  for (Point& point : batch) {
    std::mt19937 random(seed++);  // Seeding takes a thousand times as long as drawing.
    point.x = std::uniform_real_distribution<double>(-1, 1)(random);
    point.y = 3 * point.x;
  }
  return batch;
}

double Descend(double slope, const std::vector<Point>& batch) {
  const stepscope::Span span("descend");
  for (const Point& point : batch) slope -= 1e-4 * (slope * point.x - point.y) * point.x;
  return slope;
}

}  // namespace

int main() {
  const stepscope::Result started = stepscope::Start();
  if (!started) std::fprintf(stderr, "not recording: %s\n", started.text.c_str());
  double slope = 0;
  for (unsigned step = 0; step < 100; ++step) {
    slope = Descend(slope, MakeBatch(step * 10000));
    stepscope::Step();
  }
  std::printf("slope %.2f\n", slope);
  const stepscope::Result saved = stepscope::Stop();
  if (saved) std::printf("saved in %s\n", saved.text.c_str());
}
