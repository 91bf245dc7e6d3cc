import { permanent, type Failure } from '../../failures/failure.ts';
import { descriptorOf, type Item } from '../../schemas/kinds/items.ts';

/** What of a spec only a worker can do, or only a run that has somewhere to keep Secrets. */
export function whyNotWithoutCluster(item: Item, keepsSecrets: boolean): Failure | undefined {
  const { kind, spec } = item;
  const refusal = (field: string, message: string): Failure => permanent('Unsupported', message, ['spec', field]);
  if (kind === 'Bucket' && !('naming' in spec && spec.naming === 'Exact'))
    return refusal('naming', 'a Suffixed bucket needs a cluster: set naming: Exact');
  if ('serviceAccounts' in spec && spec.serviceAccounts)
    return refusal(
      'serviceAccounts',
      'short-lived keys need a worker: apply it to a cluster, and plan with --from or --cluster',
    );
  if (keepsSecrets || descriptorOf(item).writesSecret?.(item) === undefined) return undefined;
  const field = kind === 'Bucket' ? 'connectionSecret' : 'secret';
  return refusal(field, 'a generated key must be kept: pass --secrets-out with a file for it');
}
