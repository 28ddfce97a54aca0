name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-24.04
    container: ros:${{ matrix.distro }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - name: Install the ROS dependencies
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src --rosdistro "$ROS_DISTRO" --skip-keys rviz2 -y
      # test/ros/test_launch.py runs both launch files, since ros2 launch exists here.
      - name: Lint, test and launch
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          ros2 launch --help >/dev/null
          scripts/test -rs

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: scripts/demo
      - run: scripts/test
