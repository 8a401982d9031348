"""Runs a command under a seccomp filter that answers process_vm_readv with EPERM."""

import ctypes
import errno
import os
import struct
import sys

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD_CALL_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
PROCESS_VM_READV, FAIL_WITH, ALLOW = 310, 0x00050000, 0x7FFF0000

instructions = [
    (LOAD_CALL_NUMBER, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, PROCESS_VM_READV),
    (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in instructions))
program = struct.pack("HP", len(instructions), ctypes.addressof(code))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) == 0
assert prctl(PR_SET_SECCOMP, word(SECCOMP_MODE_FILTER), program) == 0
os.execvp(sys.argv[1], sys.argv[1:])
