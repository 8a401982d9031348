"""`stepscope run` stands between the user and the job, and neither should notice."""

import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import STEPSCOPE, TIMEOUT_S, call, children, collector_of, read_report, wait_until

COUNTS_SIGNALS = """
    import signal, sys, time, stepscope
    seen = []
    signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
    print("ready", flush=True)
    while not seen:
        time.sleep(0.01)
        stepscope.step()
    time.sleep(0.7)
    print("signals:", len(seen))
"""

WAITS_FOR_INPUT = """
    import sys, stepscope
    for _ in range(5):
        stepscope.step()
    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(5):
        stepscope.step()
    print("finished")
    sys.exit(7)
"""


def start(record, source, *arguments):
    command = record.command(sys.executable, record.script(source), *arguments)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    launcher = subprocess.Popen(command, text=True, start_new_session=True, **pipes)
    assert launcher.stdout.readline() == "ready\n"
    return launcher


class Terminal:
    def __init__(self, command):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.execve(command[0], command, {"TERM": "xterm", "PATH": os.environ["PATH"]})
        self.text = ""

    def expect(self, text):
        while text not in self.text:
            assert select.select([self.fd], [], [], TIMEOUT_S)[0], self.text
            self.text += os.read(self.fd, 4096).decode(errors="replace")

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def exit_code(self):
        self.expect("to see this again")
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


@pytest.mark.parametrize(
    ("ending", "status"),
    [("raise SystemExit(42)", 42), ("1 / 0", 1), ("os.kill(os.getpid(), 11)", -signal.SIGSEGV)],
)
@pytest.mark.everyday
def test_it_exits_as_the_job_did_and_still_reports(record, ending, status):
    run = record.python(
        f"import os, stepscope\nstepscope.step()\nstepscope.step()\n{ending}", status=status
    )
    assert "2 steps" in run.summary


@pytest.mark.everyday
def test_streams_and_arguments_are_left_alone(record):
    words = ["", "--", "-o", "[a,b]", "two words", "--help"]
    run = record.python("import sys; print(sys.stdin.read(), sys.argv[1:])", *words, input="piped")
    assert run.done.stdout == f"piped {words}\n"
    assert "\x1b" not in run.done.stderr


def test_the_job_inherits_nothing_else_from_us(record):
    probe = [
        "sh",
        "-c",
        "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd; ulimit -n; nice",
    ]
    assert record.run(*probe).done.stdout == call(*probe).stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_arrives_once(record, send, number):
    launcher = start(record, COUNTS_SIGNALS, int(number))
    send(launcher.pid, number)
    assert launcher.communicate(timeout=TIMEOUT_S)[0] == "signals: 1\n"
    assert launcher.returncode == 0


@pytest.mark.everyday
def test_ctrl_c_arrives_once_and_the_summary_is_in_colour(record):
    terminal = Terminal(record.command(sys.executable, record.script(COUNTS_SIGNALS), 2))
    terminal.expect("ready")
    terminal.type("\x03")
    assert terminal.exit_code() == 0
    assert "signals: 1" in terminal.text
    assert "\x1b[1m" in terminal.text


def test_pdb_works(record):
    terminal = Terminal(
        record.command(sys.executable, record.script("x = 6\nbreakpoint()\nprint(x)"))
    )
    terminal.expect("(Pdb)")
    terminal.type("x *= 1007\ncontinue\n")
    terminal.expect("6042")
    assert terminal.exit_code() == 0


@pytest.mark.everyday
def test_killing_the_collector_harms_nothing_and_loses_nothing(record):
    launcher = start(record, WAITS_FOR_INPUT)
    os.kill(collector_of(launcher), signal.SIGKILL)
    # This message comes only while the job runs, so it is awaited before the job may end.
    assert select.select([launcher.stderr], [], [], TIMEOUT_S)[0]
    assert "collector process has ended early" in launcher.stderr.readline()
    output, errors = launcher.communicate("\n", timeout=TIMEOUT_S)
    assert (output, launcher.returncode) == ("finished\n", 7)
    assert "the collector did not finish" in errors
    assert len(read_report(record.recording)["steps"]) == 10


@pytest.mark.parametrize("victim", ["launcher", "supervisor"])
def test_killing_the_launcher_or_the_supervisor_harms_nothing_and_loses_no_step(record, victim):
    source = """
        import sys, time, stepscope
        def later():
            time.sleep(0.15)
        time.sleep(0.5)
        stepscope.step()
        print("ready", flush=True)
        sys.stdin.readline()
        for _ in range(9):
            later()
            stepscope.step()
        print("finished")
        sys.exit(7)
    """
    launcher = start(record, source)
    named = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in children(launcher.pid)}
    os.kill(named.get(victim, launcher.pid), signal.SIGKILL)
    output, errors = launcher.communicate("\n", timeout=TIMEOUT_S)
    assert output == "finished\n"
    assert "10 steps" in errors
    report = read_report(record.recording)
    if victim == "launcher":
        assert report.finding("later")
        assert report.warnings == ""
    else:
        assert launcher.returncode == 7
        assert "have no stack samples" in report.warnings


@pytest.mark.everyday
def test_a_running_job_can_be_reported_on(record):
    launcher = start(record, WAITS_FOR_INPUT)
    report = read_report(record.recording)
    launcher.communicate("\n", timeout=TIMEOUT_S)
    assert len(report["steps"]) == 5
    assert "still running" in report.warnings


def test_it_does_not_wait_for_a_daemon_that_the_job_leaves(record):
    source = """
        import os, time, stepscope
        if os.fork() == 0:
            os.closerange(0, 3)
            while not os.path.exists("go"):
                time.sleep(0.02)
            for _ in range(100_000):
                stepscope.step()
            open("survived", "w").close()
    """
    record.python(source)
    (record.folder / "go").touch()
    wait_until((record.folder / "survived").exists)


def test_stop_after_reaches_a_trainer_behind_a_shell_that_ignores_ctrl_c(record):
    job = record.script("import time, stepscope\nwhile True: time.sleep(0.01); stepscope.step()")
    run = record.run("sh", "-c", f"{sys.executable} {job} & wait", flags=["--stop-after", "5"])
    assert len(run.report["steps"]) >= 5
    trainer = next(process for process in run.report["processes"] if process["role"] == "trainer")
    wait_until(lambda: not Path(f"/proc/{trainer['pid']}").exists())


@pytest.mark.parametrize(
    ("steps", "words"), [(0, "before its first step"), (1, "too short"), (9, "9 steps")]
)
def test_a_failure_is_the_first_thing_that_a_report_says(record, steps, words):
    source = f"""
        import stepscope, time
        for _ in range({steps}):
            time.sleep(0.02)
            stepscope.step()
        1 / 0
    """
    printed = call(STEPSCOPE, "report", record.python(source, status=1).recording).stdout
    assert printed.startswith("The job failed")
    assert words in " ".join(printed.split())


@pytest.mark.everyday
def test_a_forgotten_word_gets_the_command_that_was_meant(record):
    script = record.script("pass").name
    assert f"-- python {script}" in record.run(script, status=127).summary
    assert "stepscope run -- python" in call(STEPSCOPE, "python", script).stderr


def test_the_job_gets_all_of_glibcs_tunables(record):
    tunables = "glibc.malloc.arena_max=2:glibc.malloc.top_pad=65536"
    printed = record.run("env", env={"GLIBC_TUNABLES": tunables}).done.stdout.splitlines()
    assert [line for line in printed if "glibc.malloc" in line] == [f"GLIBC_TUNABLES={tunables}"]
