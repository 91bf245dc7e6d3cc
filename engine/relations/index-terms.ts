/** What the caches of items are indexed by. */
export const INDEX_TERMS = {
  onStore: (store: string) => `store ${store}`,
  inNamespace: (namespace: string | undefined) => `in ${namespace}`,
  claims: (name: string) => ['claims', name].join(' '),
  keyring: (name: string) => ['keyring', name].join(' '),
  remoteBucket: (name: string) => ['remote bucket', name].join(' '),
  /** Items that need the store in order to be deleted. */
  needs: (store: string) => `needs ${store}`,
  follows: (handle: string) => ['follows', handle].join(' '),
};
