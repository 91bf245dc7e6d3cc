import type { Backend } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import { HIDDEN } from '../../../backends/contract/events.ts';
import {
  UNDECLARABLE,
  type IdentityProviderApi,
  type ProviderFacts,
  type ProviderValues,
} from '../../../backends/contract/sign-in.ts';
import type { IdentityProviderEntry } from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import { defined } from '../../../schemas/values/json.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';
import { maskedAddress } from '../../../schemas/values/url-secrets.ts';

type Oidc = IdentityProviderEntry['oidc'];

export function providersOf({ identityProviders, capabilities }: Backend): IdentityProviderApi {
  if (!identityProviders) throw unsupported(capabilities, 'identity providers');
  return identityProviders;
}

export const namesIn = (list: string | undefined): string[] =>
  distinctSorted((list ?? '').split(',').flatMap((name) => name.trim() || []));

/** What a spec says, as the text that a server keeps. */
export function valuesOf({ issuer, claim = '', policies = [], scopes, ...rest }: Oidc): ProviderValues {
  return defined({
    ...rest,
    ...Object.fromEntries(UNDECLARABLE.map((field) => [field, ''])),
    issuer: issuer.replace(/\/+$/, ''),
    claim,
    policies: distinctSorted(policies).join(','),
    scopes: scopes?.join(','),
  }) as ProviderValues;
}

/** A server's provider as the `oidc` of a spec. */
export function oidcOf({ values, defaults }: ProviderFacts): Oidc {
  const given = (field: string): string | undefined =>
    values[field] && values[field] !== defaults?.[field] ? values[field] : undefined;
  const { issuer = '', clientId = '', policies } = values;
  return defined({
    issuer,
    clientId,
    claim: given('claim'),
    policies: policies ? namesIn(policies) : undefined,
    scopes: given('scopes')
      ?.split(',')
      .map((scope) => scope.trim()),
    displayName: given('displayName'),
    redirectUri: given('redirectUri'),
  });
}

export function differingFields(wanted: ProviderValues, { values, defaults }: ProviderFacts): string[] {
  const isSame = ([field, value]: [string, string]): boolean => {
    const actual = values[field] ?? '';
    if (actual === HIDDEN) return value !== '';
    if (value === '' && actual === defaults?.[field]) return true;
    return ['policies', 'scopes'].includes(field) ? namesIn(actual).join() === namesIn(value).join() : actual === value;
  };
  return Object.entries(wanted).flatMap((entry) => (isSame(entry) ? [] : [entry[0]]));
}

/** `secret` stands for the client secret. An address that was set by hand may have a token in its query. */
export function shown(values: ProviderValues, fields: string[], secret: string): ProviderValues {
  const show = (field: string, value: string): string => {
    if (field === 'clientSecret') return secret;
    return /^https?:\/\/.*[?@]/.test(value) ? maskedAddress(value) : value;
  };
  return Object.fromEntries(fields.flatMap((field) => (values[field] ? [[field, show(field, values[field])]] : [])));
}
