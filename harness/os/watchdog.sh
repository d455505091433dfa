# Stops mcp-conform's child processes if mcp-conform is killed.
# Input: "+ TARGET" and "- TARGET" lines, each with a process id or a negated group id. It ends when mcp-conform does.
marker=$1 tenths_before_term=$2 tenths_before_kill=$3
trap '' HUP INT QUIT TERM

targets=' '
while read -r change target; do
  case $change in
    +) targets="$targets$target " ;;
    -) targets="${targets%% "$target" *} ${targets#* "$target" }" ;;
  esac
done

# Adds the descendants that have left their group, where /proc shows them.
add_orphans() {
  for file in $(grep -lF -- "$marker" /proc/[0-9]*/environ); do
    read -r stat <"${file%/*}/stat" || continue
    set -- ${stat%% *} ${stat##*) }
    case $targets in
      *" $1 "* | *" -$4 "*) ;;
      *) targets="$targets$1 " ;;
    esac
  done
}

# Waits for all targets to end, for at most $1 tenths of a second.
wait_for_targets() {
  tenths=$1
  for target in $targets; do
    while [ "$tenths" -gt 0 ] && kill -s 0 -- "$target"; do
      sleep 0.1
      tenths=$((tenths - 1))
    done
  done
}

wait_for_targets "$tenths_before_term"
add_orphans
kill -s TERM -- $targets
wait_for_targets "$tenths_before_kill"
add_orphans
kill -s KILL -- $targets
