# Sourced by the job.sh of a user's own batch script, with the command that runs that script.
#
# The script runs as a child process. So it may set its own traps, or end with exec, and this shell
# is still there to note its exit code.

# Slurm sends some signals to this shell alone (--signal=B:USR1), and others to all of the job's
# processes. The script must get each of them once. An idle process tells the two kinds apart: it
# survives only a signal that came to this shell alone.
start_idle_process() {
    (trap - INT QUIT && exec sleep infinity) </dev/null >/dev/null 2>&1 &
    _idle=$!
}
forward() {
    _interrupted=yes
    sleep 0.2
    if kill -0 "$_idle"; then kill -s "$1" "$_script"; else start_idle_process; fi
    [ "$1" != TERM ] || note_state
}

start_idle_process
for _signal in HUP INT QUIT ABRT USR1 USR2 ALRM TERM URG XCPU; do
    trap "forward $_signal" "$_signal"
done

# Without the trap and the <&0, bash would make a background command ignore INT and read no input.
(trap - INT QUIT && exec "$@") <&0 &
_script=$!
exec 2>/dev/null  # or bash would report each process that a signal ends

_interrupted=yes
while [ -n "$_interrupted" ]; do  # a signal cuts a wait short
    _interrupted=
    wait "$_script"
    _code=$?
done
sleep 0.2  # when Slurm stops a job, the script may end before the signal reaches this shell
kill -KILL "$_idle"
exit "$_code"
