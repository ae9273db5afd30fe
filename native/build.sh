#!/usr/bin/env bash
# Builds libcust_opapi.so for an Atlas A2 with the CANN toolkit that ASCEND_HOME_PATH names.
set -euo pipefail

usage() {
  cat <<END
usage: build.sh [--check | --compilers] [--prefix DIR] [--{kernel,host,link}-flag=FLAG ...]

Builds the operators with bisheng (CANN 8.5) and installs DIR/op_api/lib/libcust_opapi.so, untested.
\`aclnn-ops build\` runs this script, and tests the library before it installs it.

  --prefix DIR  default: \${XDG_DATA_HOME:-\$HOME/.local/share}/aclnn_ops
  --check       build nothing: type-check the sources against the toolkit's headers, and compare
                the declarations in headers/ with the toolkit's; needs neither bisheng nor an NPU.
                With clang++ on the PATH, the kernels are also checked as device code.
  --compilers   build nothing: see that the toolkit is complete, and print the compilers' versions
  --kernel-flag=FLAG, --host-flag=FLAG, --link-flag=FLAG
                one more argument, after ours, for bisheng, the host compiler or the link

ASCEND_HOME_PATH names the toolkit, and CXX the host compiler (default: g++).
END
}

die() {
  printf 'build.sh: %s\n' "$*" >&2
  exit 1
}

native=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
headers=$(dirname "$native")/headers
cxx=${CXX:-g++}
mode=build
prefix=
extra_kernel_flags=() extra_host_flags=() extra_link_flags=()

while (($#)); do
  case $1 in
    --check | --compilers) mode=${1#--} ;;
    --kernel-flag=?*) extra_kernel_flags+=("${1#*=}") ;;
    --host-flag=?*) extra_host_flags+=("${1#*=}") ;;
    --link-flag=?*) extra_link_flags+=("${1#*=}") ;;
    --prefix)
      [[ -n ${2:-} ]] || die "--prefix needs a folder"
      prefix=$2
      shift
      ;;
    -h | --help)
      usage
      exit
      ;;
    *) die "unknown argument '$1'; try --help" ;;
  esac
  shift
done

toolkit=${ASCEND_HOME_PATH:-}
[[ -n $toolkit ]] || die "ASCEND_HOME_PATH is not set. Install the CANN 8.5 toolkit, and source its" \
  "set_env.sh (usually /usr/local/Ascend/cann/set_env.sh)."
[[ -d $toolkit ]] || die "ASCEND_HOME_PATH is '$toolkit', which is not a folder."
command -v "$cxx" >/dev/null || die "the host compiler '$cxx' is missing. Install g++, or set CXX."

# A toolkit keeps most of its parts under the host's architecture. Any one's headers can be checked.
platform=$toolkit/$(uname -m)-linux
if [[ $mode == check && ! -d $platform ]]; then
  for other in "$toolkit"/*-linux; do [[ ! -d $other ]] || platform=$other; done
fi

# Names every missing file at once.
require() {
  local path missing=
  for path; do [[ -e $path ]] || missing+=$'\n  '$path; done
  [[ -z $missing ]] || die "the toolkit is incomplete; is it only CANN's runtime? Missing:$missing"
}

host_sources=("$native"/api/*.cpp "$native"/tiling/*.cpp "$native"/bisheng/*.cpp)
kernel_sources=("$native"/kernels/*.cpp)
host_headers=("$toolkit"/include/{acl/acl.h,aclnn/acl_meta.h,aclnn/opdev/op_executor.h})
# headers/ mirrors some of CANN's paths, so it comes last. libnnopbase uses libstdc++'s old ABI,
# and need not export the type information of the executor that ours derives from.
host_flags=(-std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0 -fno-rtti -I "$native"
  -isystem "$toolkit/include" -isystem "$toolkit/include/aclnn" -idirafter "$headers"
  "${extra_host_flags[@]}")
bisheng=$platform/ccec_compiler/bin/bisheng
needed_to_build=("$bisheng" "$toolkit/lib64/libnnopbase.so" "${host_headers[@]}")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

compilers() {
  require "${needed_to_build[@]}"
  "$bisheng" --version && "$cxx" --version || die "a compiler does not start."
}

# Runs a command, and shows it if it fails, so that it can be tried again by hand.
attempt() {
  "$@" || { echo "This command failed:$(printf ' %q' "$@")" >&2 && return 1; }
}

build() {
  local source objects=() failures=
  local folder=${prefix:-${XDG_DATA_HOME:-$HOME/.local/share}/aclnn_ops}/op_api/lib
  require "${needed_to_build[@]}"
  mkdir -p "$folder" && [[ -w $folder ]] || die "cannot write to '$folder'; choose a --prefix."

  # The kernels spell out every flag and barrier, and the vendor warns against having both theirs
  # and the compiler's. The largest kernel may be out of a plain jump's range, and none uses the
  # shape that every tensor would otherwise carry on the stack.
  for source in "${kernel_sources[@]}"; do
    echo "Compiling ${source#"$native"/}"
    objects+=("$work/${#objects[@]}.o")
    attempt "$bisheng" -c -x asc --npu-arch=dav-2201 --cce-auto-sync=off -std=c++17 -O3 -fPIC \
      -mllvm -cce-aicore-jump-expand=true -DK_MAX_SHAPE_DIM=0 \
      -I "$native" -I "$toolkit/include" -I "$headers" "${extra_kernel_flags[@]}" \
      "$source" -o "${objects[-1]}" || failures+=$'\n  '"bisheng cannot compile ${source#"$native"/}"
  done
  for source in "${host_sources[@]}"; do
    echo "Compiling ${source#"$native"/}"
    objects+=("$work/${#objects[@]}.o")
    attempt "$cxx" -c -O2 -fPIC -fvisibility=hidden "${host_flags[@]}" \
      "$source" -o "${objects[-1]}" || failures+=$'\n  '"$cxx cannot compile ${source#"$native"/}"
  done
  [[ -z $failures ]] || die "the build failed. Is the toolkit CANN 8.5 or later?$failures"
  # CANN's own libraries export the same operator names, so ours binds to itself.
  attempt "$bisheng" -shared -fPIC "${objects[@]}" -Wl,-Bsymbolic \
    -Xlinker --version-script="$native/bisheng/exports.map" \
    -L "$toolkit/lib64" -lnnopbase -lascendcl -lstdc++ "${extra_link_flags[@]}" \
    -o "$work/libcust_opapi.so" || die "bisheng cannot link the library."
  # A shared library links even if symbols are missing, and bisheng is trusted to add nine libraries
  # of its own. So the dynamic linker is asked, which runs none of the library's code.
  local report missing
  report=$(LD_LIBRARY_PATH=$toolkit/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    ldd -r "$work/libcust_opapi.so" 2>&1) || die "the library cannot be loaded: $report"
  # What CANN's own libraries lack is the driver, which a machine that only builds need not have.
  missing=$(grep -E 'undefined symbol:.*libcust_opapi\.so' <<<"$report" | sort -u || true)
  [[ -z $missing ]] || die "the library would not load, so it is not installed:"$'\n'"$missing"

  # By renaming, so that a service that has the old library open is not disturbed.
  install -m 755 "$work/libcust_opapi.so" "$folder/.libcust_opapi.so.$$"
  mv -f "$folder/.libcust_opapi.so.$$" "$folder/libcust_opapi.so"
  echo "Installed $folder/libcust_opapi.so"
}

# Writes the kernels in $1 to a scratch file, with $2 for each launch's <<<>>>, and names that file.
without_launches() {
  local copy=$work/${1#"$native"/}
  mkdir -p "${copy%/*}"
  { echo "#line 1 \"$1\"" && sed -E "s/([a-z_]+)<<<[^>]*>>>/$2/" "$1"; } >"$copy"
  echo "$copy"
}

# Prints the errors in the kernels of $1 as device code. Clang also finds some in the toolkit's own
# headers, which rely on extensions of bisheng's; those do not count.
device_errors() {
  local source=$1
  shift
  # A launch passes host pointers, so its arguments are left to the other check.
  clang++ -fsyntax-only -w -ferror-limit=0 -x cuda --cuda-device-only -nocudainc -nocudalib \
    --cuda-path=/nonexistent -Xclang -fno-cuda-host-device-constexpr -D__CCE__=1 \
    -D__DAV_C220_VEC__ -DASCENDC_DUMP=0 -I "$work" -include "$native/check/device.h" "$@" \
    "$(without_launches "$source" '[](const auto\&...) {}')" 2>&1 |
    grep -F -e ': error: ' -e 'fatal error: ' | grep -F -e "$native/" -e 'fatal error: ' || true
}

# For g++, __aicore__ and __gm__ mean nothing.
check_device_code() {
  local stubs=$1 source errors failed=0
  shift
  # The vendor's CPU debugger declares bisheng's intrinsics, with their address spaces.
  sed -E '/#include "/d; /\bvector_[a-z0-9]+ /d' "$stubs" >"$work/intrinsics.h"
  errors=$(device_errors "$native/check/wrong_device_code.h" "$@")
  [[ $(grep -c 'wrong_device_code.h' <<<"$errors") == 2 ]] ||
    die "clang++ cannot read this toolkit's headers as device code:"$'\n'"$errors"
  for source in "${kernel_sources[@]}"; do
    echo "Checking ${source#"$native"/} as device code"
    errors=$(device_errors "$source" "$@")
    [[ -z $errors ]] || { echo "$errors" >&2 && failed=1; }
  done
  return $failed
}

check() {
  local debugger=$toolkit/tools/tikicpulib/lib/include source folder failed=0
  require "$debugger"/{tikicpulib.h,stub_fun.h} "${host_headers[@]}"
  local kernel_flags=(-std=c++17 -D__CCE_AICORE__=220 -D__NPU_ARCH__=2201 -DK_MAX_SHAPE_DIM=0
    -I "$native" -isystem "$toolkit/include" -idirafter "$headers")
  # CANN 8.5 has the folders under asc, and 8.1 those under ascendc.
  for folder in "$platform"/asc{,/include{,/basic_api,/interface,/adv_api,/utils},/impl/basic_api} \
    "$platform"/ascendc/include/{basic_api{,/impl,/interface},highlevel_api}; do
    [[ ! -d $folder ]] || kernel_flags+=(-isystem "$folder")
  done

  # As for the vendor's CPU debugger, with each launch as a call of its kernel.
  for source in "${kernel_sources[@]}"; do
    echo "Checking ${source#"$native"/}"
    "$cxx" -fsyntax-only -Werror=narrowing "${kernel_flags[@]}" -D__DAV_C220__ -D__CCE_KT_TEST__=1 \
      -DASCENDC_CPU_DEBUG=1 -DASCENDC_DEBUG=1 -D__vector__= -isystem "$debugger" \
      -include tikicpulib.h "$(without_launches "$source" '\1')" || failed=1
  done
  if command -v clang++ >/dev/null; then
    check_device_code "$debugger/stub_fun.h" "${kernel_flags[@]}" || failed=1
  else
    echo "Not checking the kernels as device code, which needs clang++"
  fi
  for source in "${host_sources[@]}"; do
    echo "Checking ${source#"$native"/}"
    "$cxx" -fsyntax-only "${host_flags[@]}" "$source" || failed=1
  done
  echo "Checking headers/"
  bash "$native/check/declarations.sh" "$headers" "$toolkit" "$work" "$cxx" "${host_flags[@]}" ||
    failed=1
  ((failed == 0)) || die "the sources do not fit the toolkit in $toolkit."
  echo "The sources fit the toolkit in $toolkit"
}

"$mode"
