// Between the values of an identity provider and RustFS's settings for it.
import { defined } from '../../schemas/values/json.ts';
import { discoveryUrlOf, issuerIn } from '../admin-api/issuer.ts';
import { HIDDEN } from '../contract/events.ts';
import type { ProviderFacts, ProviderValues } from '../contract/sign-in.ts';

/** What a write takes. It replaces the whole provider, except for a secret that it leaves out. */
interface Settings {
  enabled: boolean;
  display_name: string;
  config_url: string;
  issuer: string | null;
  client_id: string;
  client_secret?: string;
  scopes: string[];
  other_audiences: string[];
  redirect_uri: string | null;
  redirect_uri_dynamic: boolean;
  claim_name: string;
  claim_prefix: string;
  role_policy: string;
  groups_claim: string;
  roles_claim: string;
  email_claim: string;
  username_claim: string;
  hide_from_ui: boolean;
}

export interface ProviderView extends Settings {
  provider_id: string;
  source: string;
  editable: boolean;
  client_secret_configured: boolean;
}

const DEFAULT_SCOPES = 'openid,profile,email';
const USUAL_CLAIMS = { email_claim: 'email', username_claim: 'preferred_username' } as const;
/**
 * A stored format. RustFS always reads a claim of groups, whose values give rights too, so a provider with `policies`
 * names one that no token has.
 */
const NO_CLAIM = 'tnt.none';

export function settingsIn(view: ProviderView): Settings {
  const { provider_id: _name, source: _source, editable: _editable, client_secret_configured: _has, ...rest } = view;
  return rest;
}

export function factsOf(view: ProviderView): Omit<ProviderFacts, 'isOffered'> {
  const issuer = issuerIn(view.issuer ?? view.config_url);
  const claim = view.role_policy ? '' : view.claim_name;
  const values = {
    issuer,
    clientId: view.client_id,
    clientSecret: view.client_secret_configured ? HIDDEN : '',
    claim,
    policies: view.role_policy,
    scopes: view.scopes.join(','),
    displayName: view.display_name,
    redirectUri: view.redirect_uri ?? '',
    discoveryUrl: issuerIn(view.config_url) === issuer ? '' : view.config_url,
    otherClaims: [view.groups_claim, view.roles_claim].filter((one) => ![claim, NO_CLAIM, ''].includes(one)).join(','),
    otherAudiences: view.other_audiences.join(','),
    policyPrefix: view.claim_prefix,
    hidden: view.hide_from_ui ? 'on' : '',
  };
  return {
    name: view.provider_id,
    enabled: view.enabled,
    isFixed: !view.editable,
    values,
    defaults: { scopes: DEFAULT_SCOPES, displayName: view.provider_id },
    others: (['email_claim', 'username_claim'] as const).filter((key) => view[key] !== USUAL_CLAIMS[key]),
  };
}

export function requestFor(values: ProviderValues, before: ProviderView | undefined): Partial<Settings> {
  const { issuer = '', clientId, clientSecret, claim, policies, scopes, displayName, redirectUri } = values;
  const given = defined({
    client_id: clientId,
    client_secret: clientSecret || undefined,
    role_policy: policies,
    scopes: scopes === undefined ? undefined : (scopes || DEFAULT_SCOPES).split(','),
    display_name: displayName,
    redirect_uri: redirectUri,
    redirect_uri_dynamic: redirectUri === '' || undefined,
  });
  return {
    ...(before && settingsIn(before)),
    ...given,
    enabled: true,
    config_url: discoveryUrlOf(issuer),
    // With none given, RustFS takes the issuer with or without a slash at its end, and no other.
    issuer: null,
    claim_name: claim || NO_CLAIM,
    groups_claim: claim || NO_CLAIM,
    roles_claim: '',
    claim_prefix: '',
    other_audiences: [],
    hide_from_ui: false,
  };
}
