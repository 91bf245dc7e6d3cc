import { fail, json } from './replies.ts';

const DEFAULTS = {
  enabled: true,
  issuer: null,
  scopes: ['openid', 'profile', 'email'],
  other_audiences: [],
  redirect_uri: null,
  redirect_uri_dynamic: true,
  claim_name: 'groups',
  claim_prefix: '',
  role_policy: '',
  groups_claim: 'groups',
  roles_claim: '',
  email_claim: 'email',
  username_claim: 'preferred_username',
  hide_from_ui: false,
};

/** The identity providers of the fake RustFS. It calls none of them, and signs nobody in. */
export class FakeSignIn {
  /** By name, as saved, and as they were when the server started. */
  saved = new Map();
  loaded = new Map();
  /** What the server says of every provider that it tries, if it cannot load them. */
  trouble = undefined;
  startedAt = Date.now() - 3_600_000;
  starts = 0;

  save(name, settings) {
    const { client_secret } = this.saved.get(name) ?? {};
    this.saved.set(name, { ...DEFAULTS, client_secret, ...settings, display_name: settings.display_name || name });
  }

  start() {
    this.loaded = new Map(structuredClone([...this.saved]).filter(([, { enabled }]) => enabled && !this.trouble));
    this.startedAt = Date.now();
    this.starts++;
  }

  get uptime() {
    return Math.floor((Date.now() - this.startedAt) / 1000);
  }

  routes(body, [part, name]) {
    const view = ([id, { client_secret, ...rest }]) => ({
      ...rest,
      provider_id: id,
      source: 'persisted',
      editable: true,
      client_secret_configured: client_secret !== undefined,
    });
    return {
      'GET oidc': () =>
        part === 'providers'
          ? json([...this.loaded.keys()].map((id) => ({ provider_id: id })))
          : json({ providers: [...this.saved].map(view), restart_required: false }),
      'POST oidc': () =>
        this.trouble ? fail(400, 'InvalidRequest', `validation failed: ${this.trouble}`) : json({ valid: true }),
      'PUT oidc': () => this.save(name, JSON.parse(body)),
      'DELETE oidc': () => this.saved.delete(name) || fail(400, 'InvalidRequest', 'provider not found'),
      'POST service': () => this.start(),
    };
  }
}
