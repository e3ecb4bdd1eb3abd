# shellcheck shell=bash
# A PC in Bochs that starts Linux straight from memory, with no BIOS, disk or network. Sourced after packages.sh.

# shellcheck disable=SC2154 # packages.sh sets it
emulator=$cache/emulator
megabytes=2048
# Where Debian's kernel is linked to lie.
kernel_address=$((16 << 20))
# The guest's clock counts instructions. More a second make its timer cheaper, but its waits dearer.
hertz=200000000
kernel_options=(
  'console=ttyS0,115200' quiet panic=-1 reboot=t acpi=off pci=off nosmp "tsc_early_khz=$((hertz / 1000))" tsc=reliable
  # The rest only save time.
  "lpj=$((hertz / 250))" mitigations=off init_on_alloc=0 rodata=off cryptomgr.notests lsm=capability
  'initcall_blacklist=jent_mod_init,init_kprobe_trace,trace_eval_init,tracer_init_tracefs'
  'initcall_blacklist=load_system_certificate_list,slab_sysfs_init,param_sysfs_builtin_init,slab_late_init'
  'initcall_blacklist=ftrace_check_for_weak_functions,crypto_kdf108_init,init_hw_perf_events,intel_pstate_init'
)

# trixie FOLDER apt-get|apt-cache ARGUMENT...: apt on Debian 13, with nothing installed and its state in FOLDER.
trixie() {
  "$2" -o "Dir::Etc::SourceList=$1/sources.list" -o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$1/lists" \
    -o Dir::State::status=/dev/null -o "Dir::Cache=$1" -o Dir::Cache::pkgcache=packages.bin \
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" "${@:3}"
}

# unpack_packages FOLDER: Debian 12's Bochs lacks BF16. Unpacking is much quicker than debootstrap, and needs no root.
unpack_packages() (
  local apt=$1/apt mirror names package
  mkdir -p "$apt"/{lists,archives}/partial
  cd "$apt" || exit
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  echo "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
  trixie "$apt" apt-get update -qq
  mapfile -t names < <(
    trixie "$apt" apt-get install --simulate --no-install-recommends bochs bochs-term |
      awk '$1 == "Inst" && $2 ~ /^z?lib/ && $2 !~ /-(common|data)$/ { print $2 }'
    trixie "$apt" apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2 }'
  )
  trixie "$apt" apt-get download -qq bochs bochs-term vgabios ncurses-base busybox-static "${names[@]}"
  for package in *.deb; do dpkg-deb --extract "$package" "$1"; done
)

# unpack_kernel FOLDER: as it lies in memory, because decompressing it under emulation is slow.
unpack_kernel() {
  local packed=("$1"/boot/vmlinuz-*) sectors offset length
  # The fields of Linux's boot protocol that locate the payload, which ends with four bytes of size.
  read -r sectors < <(od -An -tu1 -j $((0x1f1)) -N 1 "${packed[0]}")
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "${packed[0]}")
  dd "if=${packed[0]}" iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) \
    bs=1M status=none | zstd --decompress >"$1/boot/vmlinux"
  # Without BPF's types, which are slow to parse.
  objcopy --remove-section .BTF --output-target binary "$1/boot/vmlinux" "$1/kernel"
  truncate --size %2M "$1/kernel"
  # Note 0x12 holds the PVH entry, which asks little of the firmware.
  readelf --notes --wide "$1/boot/vmlinux" |
    awk '/Xen.*0x00000012/ { sub(/.*data: /, ""); print "0x" $4 $3 $2 $1 }' >"$1/entry"
}

install_emulator() {
  [[ ! -d $emulator ]] || return 0
  install_packages binutils debian-archive-keyring zstd
  echo "Installing into $emulator: Debian 13's Bochs, Linux and BusyBox" >&2
  local staging=$emulator.partial
  rm -rf "$staging"
  unpack_packages "$staging" >&2
  unpack_kernel "$staging"
  rm -rf "${staging:?}"/{apt,boot,usr/lib/modules}
  # No model of AMD's has these instructions, and the vendor is no setting.
  LC_ALL=C sed s/GenuineIntel/AuthenticAMD/g "$staging/usr/bin/bochs-bin" >"$staging/usr/bin/bochs-amd"
  mv "$staging" "$emulator"
}

# make_firmware FOLDER OPTIONS: FOLDER/rom starts the kernel in FOLDER/memory, whose rest is the initramfs.
make_firmware() {
  local kernel_size size
  kernel_size=$(stat --format %s "$emulator/kernel")
  size=$(stat --format %s "$1/memory")
  as --32 -o "$1/rom.o" <<END
  .code16
start:
  lgdtl %cs:gdt - start
  mov \$0x11, %eax
  mov %eax, %cr0
  ljmpl \$8, \$protected
  .code32
protected:
  mov \$16, %eax
  mov %eax, %ds
  mov %eax, %es
  mov %eax, %ss
  # Bochs loads the image in one piece, yet hands out its blocks as they are first touched. So touch them in order.
  mov \$$kernel_address, %esi
touch:
  mov (%esi), %eax
  add \$4096, %esi
  cmp \$$((kernel_address + size)), %esi
  jb touch
  # The kernel writes to this, so it cannot stay in ROM.
  mov \$start_info, %esi
  mov \$0x8000, %ebx
  mov %ebx, %edi
  mov \$initramfs - start_info, %ecx
  rep movsb
  jmp $(<"$emulator/entry")
  .balign 8
gdt:
  .word 23
  .long gdt
  .word 0
  .quad 0x00cf9b000000ffff, 0x00cf93000000ffff
start_info:
  .long 0x336ec578, 1, 0, 1
  .long initramfs, 0, options, 0, 0, 0, memory_map, 0, 2, 0
initramfs:
  .quad $((kernel_address + kernel_size)), $((size - kernel_size)), 0, 0
memory_map:
  .quad 0, 0x9f000, 1, 1 << 20, $((megabytes - 1)) << 20, 1
options:
  .asciz "$2"
  .org 0xfff0
  .code16
  ljmp \$0xf000, \$0
  .org 0x10000
END
  ld -m elf_i386 -Ttext 0xf0000 --entry 0xf0000 --oformat binary -o "$1/rom" "$1/rom.o"
}

# boot FOLDER SECONDS BOCHS: runs the init of FOLDER/root. Serial port 0 goes to FOLDER/console, and 1 to the output.
boot() {
  local libraries=$emulator/usr/lib/x86_64-linux-gnu ended=0
  cp "$emulator/kernel" "$1/memory"
  (cd "$1/root" && find . | "$emulator/usr/bin/busybox" cpio -o -H newc 2>/dev/null) >>"$1/memory"
  make_firmware "$1" "${kernel_options[*]}"
  # Fast strings on, or Linux copies memory a word at a time.
  echo '0x1a0 0 00000000 00000001 00000000 00000000 00000000 00000000' >"$1/msrs"
  # Linux crashes on this Bochs's description of AMX's state. The other features left out have state too, or only cost.
  cat >"$1/bochsrc" <<END
cpu: model=sapphire_rapids, ips=$hertz, reset_on_triple_fault=0, msrs=msrs
cpu: exclude_features="amx amx_int8 amx_bf16 cet pku pks uintr xsaves xsavec la57 mwait waitpkg"
memory: guest=$megabytes, host=$megabytes
romimage: file=rom
vgaromimage: file="$emulator/usr/share/vgabios/vgabios.bin"
optramimage1: file=memory, address=$kernel_address
display_library: term
vga: update_freq=1, realtime=0
clock: sync=none, time0=utc
sound: driver=dummy
speaker: enabled=0
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=/dev/fd/3
panic: action=fatal
error: action=report, cpu0=ignore
END
  # Through a pipe, because Bochs would empty a file on opening it. It ignores SIGTERM, hence the kill.
  mkfifo "$1/output"
  env --chdir "$1" "LTDL_LIBRARY_PATH=$libraries/bochs/plugins" TERM=vt100 "TERMINFO=$emulator/usr/share/terminfo" \
    timeout --foreground --kill-after 0.1 "$2" "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$emulator/usr/bin/$3" -q -f bochsrc 3>"$1/output" </dev/null &>"$1/log" &
  running=$!
  cat "$1/output" &
  wait "$running" || ended=$?
  running=
  wait
  return "$ended"
}

# power_off: for a trap, so that Bochs does not outlive the script.
power_off() { [[ -z ${running-} ]] || kill "$running"; }
