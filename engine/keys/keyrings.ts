import type { Backend } from '../../backends/contract/backend.ts';
import type { KeyOwner, Keyring } from '../../backends/contract/keyring.ts';
import { forPlatformTeam, permanent, type Failure } from '../../failures/failure.ts';
import type { Path } from '../../schemas/validation/builders.ts';

export function noKeys(path?: Path): Failure {
  const message = "the store has no iamEndpoint, so it gives no keys: remove this, or ask the store's owner to set one";
  return forPlatformTeam(permanent('Unsupported', message, path));
}

export function keyringOn(backend: Backend, owner: KeyOwner, parent?: string): Keyring {
  if (!backend.keyring) throw noKeys();
  return backend.keyring(owner, parent);
}
