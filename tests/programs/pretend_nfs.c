// Makes statfs() say that all below $PRETEND_NFS is on NFS.
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int statfs(const char* path, struct statfs* system) {
  const char* mount = getenv("PRETEND_NFS");
  const int result = (int)syscall(SYS_statfs, path, system);
  if (strncmp(path, mount, strlen(mount)) == 0) system->f_type = NFS_SUPER_MAGIC;
  return result;
}
