"""Lightning, with validation, checkpoints and a callback."""

import ledger
import lightning
import torch
from small_torch import WIDTH, checksum, mlp


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = mlp()

    def training_step(self, batch, _):
        return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, index):
        self.log("val_loss", self.training_step(batch, index))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


class WeightWatcher(lightning.Callback):
    def on_train_batch_end(self, trainer, module, *_):
        weights = module.net[0].weight.detach().flatten()
        self.largest = weights.max() if ledger.FIXED else max(abs(w) for w in weights.tolist())
        ledger.end_step()


def loader(batches):
    rows = torch.randn(32 * batches, WIDTH), torch.randint(10, (32 * batches,))
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*rows), batch_size=32)


if __name__ == "__main__":
    model = Classifier()
    lightning.Trainer(max_epochs=2, callbacks=[WeightWatcher()]).fit(model, loader(50), loader(4))
    ledger.close(checksum(model))
