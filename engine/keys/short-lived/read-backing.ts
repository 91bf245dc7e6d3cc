import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { backingIn, type Backing } from '../../../schemas/keys/sts.ts';
import type { Context } from '../../loop/context.ts';
import { backingNameOf, type DesiredKey } from '../desired.ts';
import { unless } from '../../../failures/overlook.ts';

/** What `tenantry sts` has now. */
export interface SeenBacking {
  /** The name of the backing Secret. */
  name: string;
  content: Backing | undefined;
}

/** From where the status says, or else from where it is to be. */
export async function readBacking(
  { exchange }: DesiredKey,
  { backingSecret }: KeyStatus,
  { connectionSecrets, inputs }: Context,
): Promise<SeenBacking | undefined> {
  const wanted = exchange && backingNameOf(exchange);
  for (const name of new Set([backingSecret, wanted].filter((one) => one !== undefined))) {
    // The chart takes our right away once that namespace is out of use, so its Secret is as good as gone.
    const secret = await connectionSecrets
      ?.read(name)
      .catch(unless(({ reason }) => name !== wanted && reason === 'KubernetesRefused'));
    if (!secret) continue;
    const content = backingIn(secret.data);
    for (const { secretKey } of [...(content?.server.keys ?? []), ...(content?.earlier?.keys ?? [])])
      inputs.secrets.push(secretKey);
    return { name, content };
  }
  return undefined;
}
