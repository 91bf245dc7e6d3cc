import type { Capabilities } from '../../backends/contract/capabilities.ts';
import type { AccessKeySpec } from '../../schemas/kinds/access-key/access-key.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';

/** The risks that a server's existing keys already run. A Tenant that describes those keys must accept them. */
export function standingRisks({ accessKeys = [] }: { accessKeys?: object[] }, { writeDeletes }: Capabilities): Risk[] {
  const grants = (accessKeys as Pick<AccessKeySpec, 'grants'>[]).flatMap((key) => key.grants ?? []);
  return writeDeletes && grants.some(({ access }) => access === 'Write') ? ['WriteDeletes'] : [];
}
