# shellcheck shell=bash disable=SC1091
# Sourced by scripts/demo and scripts/test, or by you: `source scripts/environment.sh [dev]`.
# Runs scripts/setup, then enters what it built, with ROS traffic kept on this machine.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$checkout/scripts/setup" "${1:-}" || return

source "$checkout/.venv/bin/activate"
if [[ -z ${ROS_DISTRO:-} ]]; then
  export AMENT_PREFIX_PATH=$VIRTUAL_ENV
  source "$VIRTUAL_ENV/interfaces/install/local_setup.bash"
fi
source "$VIRTUAL_ENV/workspace/install/local_setup.bash"

# Never the caller's domain: a robot's planning scene must not get the simulated heap.
export ROS_DOMAIN_ID=$((50 + (${ROS_DOMAIN_ID:-0} + 1 + $$ % 49) % 50))
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
# Humble ignores that range, and Jazzy warns of this variable.
[[ ${ROS_DISTRO:-} != humble ]] || export ROS_LOCALHOST_ONLY=1
unset ROS_STATIC_PEERS ROS_DISCOVERY_SERVER
