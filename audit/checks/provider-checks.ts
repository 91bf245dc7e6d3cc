import { outsiderOf, type Everyone } from '../../access/callers.ts';
import type { ProviderFacts } from '../../backends/contract/sign-in.ts';
import { namesIn } from '../../engine/kinds/identity-provider/values.ts';
import { bareAddress } from '../../schemas/values/url-secrets.ts';
import type { Declared } from './declared.ts';
import { CHECKS, DECLARE_IT, IS_IN_VARIABLES, type Check, type Finding } from './findings.ts';
import { sweepingPolicies } from './key-checks.ts';

/** People can sign in with it now, or will after the next restart. */
const letsPeopleIn = ({ enabled, isOffered }: ProviderFacts): boolean => enabled || isOffered;

export const isUndeclaredProvider = (provider: ProviderFacts, declared: Declared): boolean =>
  letsPeopleIn(provider) && !declared.named('IdentityProvider', provider.name);

function undeclared({ enabled, isFixed, values }: ProviderFacts): string {
  if (!enabled) return 'it was turned off or deleted, and people can still sign in with it: restart the server';
  const rights = values.policies
    ? namesIn(values.policies).join(', ')
    : `the policies that the claim ${values.claim} names`;
  const fact = `whoever signs in at ${bareAddress(values.issuer ?? '')} gets ${rights}`;
  return `no resource declares it, and ${fact}: ${isFixed ? IS_IN_VARIABLES : DECLARE_IT}`;
}

export function checkProvider(provider: ProviderFacts, { policies }: Everyone, declared: Declared): Finding[] {
  if (!letsPeopleIn(provider)) return [];
  const { name, values } = provider;
  const everyone = outsiderOf({ type: 'OpenID provider', name, policies: namesIn(values.policies) }, policies);
  const sweeping = sweepingPolicies(everyone, undefined);
  const messageOf = (check: Check): string | false | undefined =>
    check === 'undeclared'
      ? isUndeclaredProvider(provider, declared) && undeclared(provider)
      : sweeping[check] && `for everyone who signs in, ${sweeping[check]}`;
  return CHECKS.flatMap((check) => {
    const message = messageOf(check);
    return message ? [{ check, kind: 'IdentityProvider', name, message }] : [];
  });
}
