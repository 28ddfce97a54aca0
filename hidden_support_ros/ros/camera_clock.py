"""When each depth image was taken, and whether the camera can be believed to be live."""

from typing import Literal

ClockKind = Literal["auto", "shared", "other"]

OTHER_CLOCK = 600.0  # seconds; stamps that begin farther from our clock are not from it


class CameraClock:
    """Serves one run of stamps that never go back.

    A constant lag looks just like a clock that is behind, so stamps are believed unless told or
    shown otherwise. Once they have been near our clock they stay believed, however old they get.
    """

    def __init__(self, kind: ClockKind, max_lag: float) -> None:
        self._kind, self._max_lag = kind, max_lag
        self.is_shared = kind == "shared"
        self._stamp: float | None = None
        self._taken_at = self._lag = 0.0
        self._is_repeat = self._has_advanced = False

    def note(self, stamp: float, now: float, arrived_at: float) -> float:
        """When the image was taken, on the clock of `arrived_at`. `now` is ROS time."""
        self.is_shared |= self._kind == "auto" and abs(now - stamp) < OTHER_CLOCK
        self._is_repeat = stamp == self._stamp
        if not self._is_repeat:
            self._has_advanced = self._stamp is not None
            self._taken_at = arrived_at - (max(now - stamp, 0) if self.is_shared else 0)
        self._stamp, self._lag = stamp, arrived_at - self._taken_at
        return self._taken_at

    @property
    def is_late(self) -> bool:
        return self._lag > self._max_lag

    @property
    def is_live(self) -> bool:
        """On another clock, one stamp alone may be of any age."""
        return not self.is_late and (self.is_shared or self._has_advanced)

    @property
    def complaint(self) -> str:
        """Completes a sentence that starts with the topic's name; empty if all is well."""
        if self._is_repeat:
            return f"repeats the stamp of {self._lag:.1f} s ago: the camera is frozen"
        if self.is_late:
            return (
                f"arrives {self._lag:.1f} s after its stamp, over sync.max_delay "
                f"({self._max_lag:g} s); for a bag or another clock, set camera_clock to other"
            )
        return ""
