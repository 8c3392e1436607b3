"""What is left of the difference once a chain is undone."""

import math
from dataclasses import dataclass

ROUNDING_SNR_DB = 45
SMALL_ERROR_SNR_DB = 20


@dataclass(frozen=True)
class Remainder:
    value_count: int  # Of expected.
    missing_count: int = 0  # Values that the faults dropped or overwrote.
    mismatch_count: int = 0  # Values that stay wrong for no known reason.
    snr_db: float = math.inf  # Of all the others.
    is_tolerated: bool = False  # Whether the user's tolerance covers those.

    @property
    def is_exact(self) -> bool:
        return not self.mismatch_count and self.snr_db == math.inf

    def describe(self) -> str:
        """Say how much the chain explains, and what remains.

        >>> Remainder(2880, mismatch_count=3, snr_db=71.2).describe()
        'That explains 2,877 of 2,880 values, up to rounding noise (SNR 71 dB). 3 stay wrong.'
        """
        count = f"all {self.value_count:,}"
        if self.mismatch_count:
            count = f"{self.value_count - self.mismatch_count:,} of {self.value_count:,}"
        sentences = [f"That explains {count} values{self._describe_noise()}."]
        if self.missing_count:
            sentences.append(f"{self.missing_count:,} of them cannot be restored.")
        if self.mismatch_count:
            verb = "stays" if self.mismatch_count == 1 else "stay"
            sentences.append(f"{self.mismatch_count:,} {verb} wrong.")
        return " ".join(sentences)

    def _describe_noise(self) -> str:
        if self.snr_db == math.inf:
            return " exactly"
        if self.is_tolerated:
            return " within the tolerance"
        if self.snr_db >= ROUNDING_SNR_DB:
            return f", up to rounding noise (SNR {self.snr_db:.0f} dB)"
        if self.snr_db >= SMALL_ERROR_SNR_DB:
            return f", up to a small error (SNR {self.snr_db:.0f} dB)"
        return f" only roughly (SNR {self.snr_db:.0f} dB)"
