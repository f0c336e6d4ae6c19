# A driver whose consumers each do what their name says. It notes every process in ./pids.
exec 3<>"/dev/tcp/${HOTFIRE_DRIVER_ADDR/://}"
echo $$ >>pids
echo '{"type":"hello","format":1,"client":"rogue","capabilities":[],"settable":[]}' >&3
while read -r line <&3; do
    [[ $line =~ \"consumer\":\"([^\"]*) ]] && name=${BASH_REMATCH[1]}
    echo "{\"type\":\"done\",\"consumer\":\"$name\"}" >&3
    [[ $line =~ \"name_servers\":\[\"([^\"]*) ]] || continue
    server=/dev/tcp/${BASH_REMATCH[1]/://}
    exec 4<>"$server"
    case $name in
    garbage) printf '\0\0\0\7\0\0\0\3{]}' >&4 ;;
    huge-length) printf '\177\377\377\377' >&4 ;;
    many-connections) for fd in {10..220}; do eval "exec $fd<>$server"; done ;;
    half-a-frame) printf '\0\0\0\100\0\0\0\3{' >&4 && exit 7 ;;
    many-half-frames)
        for fd in {10..18}; do
            eval "exec $fd<>$server"
            { printf '\0\377\0\0\0\0\0\2' && head -c 16000000 /dev/zero; } >&$fd
        done
        ;;
    crash) printf '\033]0;title\a<img src=x>]]>\342\200\256\n' && kill -s KILL $$ ;;
    chatter) printf '\033[2Jstarting up\n' >&3 ;;
    endless-line) cat /dev/zero >&3 ;;
    parent)
        trap '' INT TERM
        sleep 600 &
        echo $! >>pids
        # With job control, the next child leaves the driver's process group.
        [ ! -d /proc/self ] || set -m
        sleep 600 3<&- 4<&- &
        echo $! >>pids
        : >ready
        ;;
    esac
done
