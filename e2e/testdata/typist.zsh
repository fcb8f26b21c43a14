# Usage: typist.zsh SHELL SETUP KEYS...
# Types each of KEYS into an interactive shell on a terminal, and prints the line that it became.
zmodload zsh/zpty zsh/zselect
zpty -b shell $1
await() {
  repeat 3000; do
    [[ -s $1 ]] && return
    zpty -r shell >>screen
    zselect -t 1
  done
  cat screen >&2
  exit 1
}
zpty -w shell "bindkey -e 2>/dev/null; $2; echo yes >ready"
await ready
for keys in $@[3,-1]; do
  rm -f line
  zpty -w shell "$keys"$' >line\C-a'"echo "
  await line
  cat line
done
zpty -d shell
