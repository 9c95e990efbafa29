# shellcheck shell=bash
# What the checks against real PyTorch and TensorFlow jobs share. Source it after common.sh.

# check_with_jobs SCRIPT ARGUMENT...: runs a script of peers/. Unless the arguments name a Python, the jobs'
# libraries, about 8 GB, are installed in ~/.cache/feedbench/jobs.
check_with_jobs() {
  local venv=${XDG_CACHE_HOME:-$HOME/.cache}/feedbench/jobs
  local check=(/usr/bin/python3 "${root:?}/scripts/peers/$1" --feedbench "$root/build/bin/feedbench"
    --python "$venv/bin/python" "${@:2}")
  [[ " $* " != *" --help "* ]] || exec "${check[@]}"

  install_packages "${build_packages[@]:?}" python3-venv fuse3 libfuse3-dev
  build_programs
  if [[ " $* " != *" --python "* ]]; then
    say "Installing the jobs' libraries in $venv"
    /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check \
      h5py 'pillow<13.1' pyarrow webdataset==1.0.2 'tensorflow-cpu==2.19.*' 'torch==2.10.*' 'torchvision==0.25.*'
  fi
  exec "${check[@]}"
}
