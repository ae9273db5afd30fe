#!/usr/bin/env bash
# For `build.sh --check`: fails unless each prototype, typedef and constant of headers/ equals the
# toolkit's. Ours are declared again after the toolkit's, so the compiler does the comparing.
#
# usage: declarations.sh HEADERS TOOLKIT SCRATCH COMPILER FLAGS...
set -euo pipefail
headers=$1 toolkit=$2 work=$3
shift 3

{
  printf '#include "%s"\n' acl/acl.h aclnn/acl_meta.h opdev/op_errno.h
  # The operators' headers come with a separate package.
  for path in "$headers"/aclnnop/*.h; do
    name=aclnnop/${path##*/}
    [[ ! -f $toolkit/include/$name ]] || echo "#include \"$name\""
  done
} >"$work/theirs.cpp"
"$@" -E -dD "$work/theirs.cpp" | grep -oE '\b(acl|ACL)\w+' | sort -u >"$work/their_names"

# One statement to a line, and one constant to a statement.
statements() {
  sed -E '/^#ifdef __cplusplus/,/^#endif/d; /^#/d; s://.*::' \
    "$headers"/{acl/acl.h,aclnn/acl_meta.h,opdev/op_errno.h,aclnn_ops/operators.h} | tr '\n' ' ' |
    sed -E 's/(typedef )?enum \{//g; s/\} *\w*;/;/g; s/(= -?\w+),/\1;/g' | tr ';' '\n'
}

cp "$work/theirs.cpp" "$work/both.cpp"
compared=0
absent=()
while read -r statement; do
  if [[ $statement =~ ^([A-Z0-9_]+)\ =\ (.*) ]]; then
    line="static_assert(${BASH_REMATCH[1]} == ${BASH_REMATCH[2]}, \"$statement\");"
  elif [[ $statement =~ ([A-Za-z0-9_]+)(\(|$) ]]; then
    line="extern \"C\" { $statement; }"
  else
    continue
  fi
  if grep -qx "${BASH_REMATCH[1]}" "$work/their_names"; then
    echo "$line" >>"$work/both.cpp"
    compared=$((compared + 1))
  else
    absent+=("${BASH_REMATCH[1]}")
  fi
done < <(statements)

"$@" -fsyntax-only "$work/both.cpp"
echo "$compared declarations equal the toolkit's. It does not have: ${absent[*]:-(none)}" | fold -s -w 100
