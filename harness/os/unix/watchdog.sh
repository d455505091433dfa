# Stops mcp-conform's child processes if mcp-conform is killed.
# Input: the NAME=VALUE that is in each descendant's environment, then "+ TARGET" and "- TARGET" lines, each with a
# process id or a negated group id. It ends when mcp-conform does.
tenths_before_term=$1 tenths_before_kill=$2
trap '' HUP INT QUIT TERM
read -r marker

targets=' '
while read -r change target; do
  case $change in
    +) targets="$targets$target " ;;
    -) targets="${targets%% "$target" *} ${targets#* "$target" }" ;;
  esac
done

# Prints "PROCESS:GROUP" for each descendant.
descendants() {
  if [ -d /proc/self ]; then
    for file in $(grep -lF -- "$marker" /proc/[0-9]*/environ); do
      read -r stat <"${file%/*}/stat" || continue
      set -- ${stat%% *} ${stat##*) }
      echo "$1:$4"
    done
  else
    # On macOS, ps shows the environment after the command.
    ps axeww -o pid= -o pgid= -o command= | while read -r process group command; do
      case $command in *"$marker"*) echo "$process:$group" ;; esac
    done
  fi
}

# Adds the descendants that have left their group.
add_orphans() {
  for found in $(descendants); do
    case $targets in
      *" ${found%:*} "* | *" -${found#*:} "*) ;;
      *) targets="$targets${found%:*} " ;;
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
