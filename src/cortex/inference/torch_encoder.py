"""An encoder's network on a GPU, through transformers. Its tokens, windows and last layers stay those of the CPU's.

It runs in float32. The fences' thresholds lie close to some scores, and the int8 network that they were set with is
itself an approximation of this one.
"""

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from cortex.inference.hub import ModelFiles
from cortex.inference.pretrained import loading
from cortex.inference.tensors import out_of_memory


class TorchNetwork:
    def __init__(self, files: ModelFiles, first_position: int, device: str) -> None:
        self._name, self._first_position, self._device = files.name, first_position, device
        with loading(files.name, "an encoder"):  # it would report the last layers, which are left out on purpose
            model = transformers.AutoModel.from_pretrained(
                files.folder, dtype=torch.float32, use_safetensors=True, local_files_only=True, trust_remote_code=False
            )
        with out_of_memory(self._advice):
            self._model = model.to(device).eval()

    def __call__(self, sequences: list[NDArray[np.int32]], first_only: bool) -> NDArray[np.float32]:
        """What `bert.forward` gives."""
        lengths = np.array([len(sequence) for sequence in sequences])
        real = np.arange(lengths.max()) < lengths[:, None]
        table = np.zeros((*real.shape, 4), np.int64)
        table[real, :3], table[..., 3] = np.concatenate(sequences), real
        with out_of_memory(self._advice), torch.inference_mode():
            words, positions, segments, mask = torch.from_numpy(table).to(self._device).unbind(-1)
            states = self._model(
                words, attention_mask=mask, token_type_ids=segments, position_ids=positions + self._first_position
            ).last_hidden_state
            return np.asarray(states[:, 0].cpu().numpy() if first_only else states.cpu().numpy()[real])

    def _advice(self) -> str:
        return f"The GPU has too little free memory for {self._name}. With gpu.device=cpu it needs none."
