#!/bin/bash
# enter.sh COMMAND...: run a command as the user `learner`, in another Debian's files.
# It is the first process of new namespaces, so every mount and process ends with it.
#
# SYSTEM    that Debian's files, which are not changed
# WORK      a folder with `home`, `clone` and an empty `mounts` in it
# CLONE     where `clone` appears
# BORROWED  this machine's folders that appear read-only under their own names, one a line
set -eu
umask 022
mount -t tmpfs mounts "$WORK/mounts"
cd "$WORK/mounts"
ln -s "$SYSTEM" system
mkdir changes work root
mount -t overlay -o lowerdir=system,upperdir=changes,workdir=work root root
mount -t proc proc root/proc
mount --rbind /dev root/dev
mount --rbind /sys root/sys
mount -t tmpfs shm root/dev/shm

show() { mkdir -p "root$2" && mount --bind -o "$3" "$1" "root$2"; }
chmod 755 root/root # the clone or the cache may be in there
show "$WORK/home" /home/learner rw
show "$WORK/clone" "$CLONE" rw
while read -r folder; do show "$folder" "$folder" ro; done < <(grep . <<<"$BORROWED")

# What this machine needs to reach its package mirrors.
for file in /etc/{hosts,resolv.conf,pip.conf,ssl/certs/ca-certificates.crt}; do
    [[ ! -f $file ]] || install -D -m 644 "$file" "root$file"
done

echo "learner:x:1000:1000::/home/learner:/bin/bash" >>root/etc/passwd
echo "learner:x:1000:" >>root/etc/group
# Not exec: the first process must collect the daemons that end, and bash does.
unshare --root=root --wd="$CLONE" --setuid=1000 --setgid=1000 \
    env -u SYSTEM -u WORK -u CLONE -u BORROWED -u OLDPWD "$@"
