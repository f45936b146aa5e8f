# Pipelines, subshells, signals, a failed exec and a broken pipe.
trap 'echo trapped' USR1
seq 20000 | sort -r | sha256sum
diff <(seq 3) <(seq 4)
(exec ./missing) 2>/dev/null || echo "status $?"
yes | head -1
echo "${PIPESTATUS[@]}"
kill -USR1 $$
for code in 1 2 3; do
    (exit $code) &
    wait $! || echo $?
done
ls /proc/self/fd
