workspace(name = "stepscope")

load("//third_party:repositories.bzl", "npm_packages", "offline_rules", "python_headers", "system_abseil")

offline_rules()

python_headers(name = "python_headers")

system_abseil(name = "abseil")

npm_packages(
    name = "npm",
    lock = "//frontend:package-lock.json",
    manifest = "//frontend:package.json",
)
