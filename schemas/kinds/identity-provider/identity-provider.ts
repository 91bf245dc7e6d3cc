import type { Static, TString } from '@sinclair/typebox';
import { constrained, exactlyOne, flag, list, object, optional, text } from '../../validation/builders.ts';
import { dataKey, dnsName, itemFields } from '../../fields.ts';
import { named } from '../../inputs.ts';
import type { Resource } from '../../resource.ts';
import { itemStatusFields } from '../../status.ts';
import { hasValidHost } from '../../values/url-host.ts';
import { entriesOf, localSpecOf, type Descriptor } from '../descriptor.ts';
import { policyName } from '../policy/policy.ts';

const MOST_PROVIDERS = 32;
const WORD = { pattern: '^[^\\s,"\\x00-\\x1f]+$', maxLength: 255, hint: 'use no space, comma or double quote' };

function plainUrl(description: string, example: string): TString {
  const hint = `write a URL with no space, query or password, such as ${example}`;
  return constrained(text(description, { pattern: '^https?://[^/?#@\\s]+(/[^?#\\s]*)?$', maxLength: 2048, hint }), {
    message: `the host or port is not valid: write a URL such as ${example}`,
    holds: hasValidHost,
  });
}

const oidc = constrained(
  object('An OpenID Connect provider. Set one of claim and policies.', {
    issuer: plainUrl('The issuer, as its tokens name it.', 'https://id.example.com'),
    clientId: text('The client that the provider has for this server.', WORD),
    claim: optional(text("The token's claim whose values name policies, such as groups.", WORD)),
    policies: optional(list('The policies of everyone who signs in.', policyName, 64, 1)),
    scopes: optional(list("What the server's console asks the provider for.", text('A scope.', WORD), 32, 1)),
    displayName: optional(
      text("The text of its button in the server's console.", {
        pattern: '^[^\\s"\\x00-\\x1f]([^"\\x00-\\x1f]*[^\\s"\\x00-\\x1f])?$',
        maxLength: 128,
        hint: 'use no double quote, and no space at either end',
      }),
    ),
    redirectUri: optional(
      plainUrl(
        'Where the provider sends a browser back to. By default, the server works that out.',
        'https://console.example.com/oauth_callback',
      ),
    ),
  }),
  exactlyOne('claim', 'policies'),
  {
    field: 'issuer',
    message: 'this is the address of a document: remove /.well-known/ and all after it',
    holds: ({ issuer }) => !issuer.includes('/.well-known/'),
  },
  {
    field: 'scopes',
    message: 'a provider gives no ID token without the scope openid: add it',
    holds: ({ scopes }) => scopes?.includes('openid') ?? true,
  },
);

export const IdentityProviderEntry = object('A provider that people sign in with.', {
  name: text("The provider's name on the server. default is the one that MinIO shows with no name.", {
    pattern: '^[a-zA-Z0-9][-_a-zA-Z0-9]*$',
    maxLength: 63,
    hint: 'use letters, digits, "-" and "_", and start with a letter or digit',
  }),
  oidc,
  credsSecret: optional(
    object('A Secret with clientSecret. Left out, the server keeps any secret that it was given by hand.', {
      name: dnsName('Its name, in the same namespace.'),
      key: optional(dataKey('The key that holds the client secret, if it has another name.')),
    }),
  ),
  allowRestart: optional(
    flag(
      'A server loads a change only when it starts. true lets Tenantry restart it. Default false, or true for pools.',
    ),
  ),
  ...itemFields,
});
export type IdentityProviderEntry = Static<typeof IdentityProviderEntry>;

export const IdentityProviderSpec = localSpecOf(IdentityProviderEntry);
export type IdentityProviderSpec = Static<typeof IdentityProviderSpec>;

export const IdentityProviderStatus = object('What the worker saw and did.', {
  ...itemStatusFields,
  loaded: optional(flag('The running server offers the provider.')),
  roleArn: optional(text('On MinIO, with policies: the RoleArn that a client must send with its token.')),
  sent: optional(text('A keyed digest of what was last sent.')),
  savedAt: optional(text('When the server saved a change that it has not loaded yet.')),
  loadedAt: optional(text('On RustFS: when the servers that run now were first seen to have what was sent.')),
  restartedAt: optional(text('When a restart was asked for, to load that change.')),
  endedAt: optional(text('While it is being deleted: when the server saved the end of its sign-in.')),
  endingRestartAt: optional(text('While it is being deleted: when a restart was asked for, to end its sign-in.')),
});
export type IdentityProviderStatus = Static<typeof IdentityProviderStatus>;

export type IdentityProvider = Resource<IdentityProviderSpec, IdentityProviderStatus, 'IdentityProvider'>;

/** The origin that pools are allowed to call. A new one restarts them, so there is none where that is forbidden. */
const originForPools = ({ oidc, allowRestart }: IdentityProviderEntry): string | undefined =>
  allowRestart === false ? undefined : URL.parse(oidc.issuer)?.origin;

export const identityProvider = {
  plural: 'identityproviders',
  noun: 'identity provider',
  spec: IdentityProviderSpec,
  status: IdentityProviderStatus,
  columns: { Provider: '.spec.name', Issuer: '.spec.oidc.issuer' },
  list: 'identityProviders' as const,
  removalCloses: ({ deletionPolicy }) => deletionPolicy !== 'Orphan',
  entries: entriesOf('Providers that people sign in with.', IdentityProviderEntry, MOST_PROVIDERS),
  recorded: ({ oidc: { policies }, allowRestart }) => ({ oidc: { issuer: '', clientId: '', policies }, allowRestart }),
  inputs: ({ credsSecret }) => named('Secret', credsSecret?.name),
  needsOfPools: ({ spec, status }: { spec: IdentityProviderEntry; status?: IdentityProviderStatus }) => ({
    origin: originForPools(spec),
    restartAt: status?.endingRestartAt ?? status?.restartedAt,
  }),
  refersTo: { Policy: { names: (spec) => spec.oidc.policies ?? [] } },
} satisfies Descriptor<IdentityProviderSpec>;
