# cmake -S examples/cpp -B build -Dstepscope_DIR="$(stepscope --cmake-dir)"
# cmake --build build && build/train && stepscope report
cmake_minimum_required(VERSION 3.16)
project(train CXX)

find_package(stepscope REQUIRED)
add_executable(train train.cc)
target_link_libraries(train PRIVATE stepscope::stepscope)
