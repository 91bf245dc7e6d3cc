import type { Backend } from '../../backends/contract/backend.ts';
import type { KeyOwner, Keyring } from '../../backends/contract/keyring.ts';
import { permanent, type Failure } from '../../failures/failure.ts';
import type { Path } from '../../schemas/validation/builders.ts';

export const noKeys = (path?: Path): Failure =>
  permanent(
    'Unsupported',
    "the store has no iamEndpoint, so it gives no keys: remove this, or ask the store's owner to set one",
    path,
  );

export function keyringOn(backend: Backend, owner: KeyOwner, parent?: string): Keyring {
  if (!backend.keyring) throw noKeys();
  return backend.keyring(owner, parent);
}
