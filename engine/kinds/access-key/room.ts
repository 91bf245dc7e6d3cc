import type { Capabilities } from '../../../backends/contract/capabilities.ts';
import type { KeyGrant, KeyGrants } from '../../../backends/contract/keyring.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import { shown } from '../../keys/actions.ts';
import { commonGrants, isWithin, unchangedGrants, simplified } from '../../../backends/grant-sets.ts';

/** As many of the grants as the server has room for in one key, starting with what the key has. */
export function fitted(
  wanted: KeyGrants,
  had: KeyGrants,
  isServiceAccount: boolean,
  capabilities: Capabilities,
): { grants: KeyGrants; obstacle?: Failure } {
  const fits = (grants: KeyGrant[]): boolean => capabilities.takesGrants(grants, isServiceAccount);
  if (!wanted || wanted[0]?.policy || fits(wanted)) return { grants: wanted };

  const common = commonGrants(had ?? [], wanted) ?? [];
  let grants = fits(common) ? common : unchangedGrants(had, wanted);
  for (const grant of wanted) {
    const more = simplified([...grants, grant]);
    // Without the grant that keeps its versions, one that overlaps it would be too wide.
    if (fits(more) && isWithin(more, wanted)) grants = more;
  }
  const left = wanted.filter((grant) => !isWithin([grant], grants));
  const holder = isServiceAccount ? 'a service account' : 'a key';
  const message =
    `the policy of ${holder} on ${capabilities.title} has no room for ${left.length} of them: ` +
    `move these to another AccessKey: ${shown(left).join(', ')}`;
  return { grants, obstacle: permanent('LimitExceeded', message, ['spec', 'grants']) };
}
