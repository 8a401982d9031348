workspace(name = "stepscope")

load("//third_party:repositories.bzl", "offline_rules", "python_headers", "system_abseil")

offline_rules()

python_headers(name = "python_headers")

system_abseil(name = "abseil")
