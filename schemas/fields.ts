import { Type, type Static, type TObject, type TOptional, type TString, type TUnsafe } from '@sinclair/typebox';
import { constrained, exactlyOne, flag, object, oneOf, optional, text, type Rule } from './validation/builders.ts';
import { isObject, nestsDeeperThan, type JsonObject } from './values/json.ts';
import { LIMITS } from './validation/limits.ts';

export const RESERVED_NAME_PREFIX = 'tnt.';
export const RESERVED_TAG_PREFIX = 'tenantry.dev/';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
export const DNS_LABEL = new RegExp(`^${LABEL}$`);
export const DNS_NAME = new RegExp(`^${LABEL}(\\.${LABEL})*$`);

export function dnsLabel(description: string): TString {
  return text(description, {
    pattern: DNS_LABEL.source,
    maxLength: 63,
    hint: 'use lower-case letters, digits and "-"',
  });
}

export function dnsName(description: string): TString {
  const hint = 'use lower-case letters, digits, "-" and "."';
  return text(description, { pattern: DNS_NAME.source, maxLength: 253, hint });
}

export function reference(description: string): TObject<{ name: TString }> {
  return object(description, { name: dnsName('Its name, in the same namespace.') });
}

export function dataKey(description: string): TString {
  return text(description, {
    pattern: '^[-._a-zA-Z0-9]+$',
    maxLength: 253,
    hint: 'use letters, digits, "-", "_" and "."',
  });
}

export function keyReference(description: string): TObject<{ name: TString; key: TString }> {
  return object(description, { name: dnsName('Its name, in the same namespace.'), key: dataKey('The key to read.') });
}

export function caReference(description: string): TObject<{ name: TString; key: TOptional<TString> }> {
  return object(description, {
    name: dnsName('Its name, in the same namespace.'),
    key: optional(dataKey('The key to read. Default ca.crt.')),
  });
}

export function endpoint(description: string): TString {
  const url = text(description, {
    pattern: '^https?://[^/?#@\\s]+/?$',
    maxLength: 300,
    hint: 'write a URL with a scheme and no path or password, such as https://s3.example.com',
  });
  return constrained(url, {
    message: 'the host or port is not valid: write a URL such as https://s3.example.com:9000',
    holds: (value) => URL.canParse(value),
  });
}

export function region(description: string): TString {
  return text(description, { pattern: '^[-_.a-zA-Z0-9]+$', maxLength: 64, hint: 'write a region such as us-east-1' });
}

export function absolutePath(description: string): TString {
  return text(description, { pattern: '^/[^\\s{}]*$', maxLength: 255, hint: 'write an absolute path with no spaces' });
}

export const notReserved: Rule<string> = {
  message: `names that start with "${RESERVED_NAME_PREFIX}" are reserved: choose another`,
  cel: `!self.startsWith('${RESERVED_NAME_PREFIX}')`,
  holds: (name) => !name.startsWith(RESERVED_NAME_PREFIX),
};

export const itemFields = {
  adopt: optional(flag('Take over what already exists on the server under this name. Default false.')),
  deletionPolicy: optional(
    oneOf(
      'When it is removed. Retain (the default) keeps it on the server, and ends the access that it gave. Orphan leaves that access too. Delete never forces.',
      ['Retain', 'Orphan', 'Delete'],
    ),
  ),
};

export const localStoreRef = reference('The ObjectStore to act on.');

export const sharedStoreRef = object('The ObjectStore to act on.', {
  name: dnsName('Its name.'),
  namespace: optional(dnsLabel("Its namespace, if not this one. The store's sharing must allow it.")),
});

export const disabled = optional(flag('Whether it is switched off. Left out, one that was disabled by hand stays so.'));

const inlineDocument: TUnsafe<JsonObject | string> = constrained(
  Type.Unsafe<JsonObject | string>({
    description: 'The policy itself, as an object or as JSON text.',
    'x-kubernetes-preserve-unknown-fields': true,
  }),
  {
    message: 'write the policy as an object or as JSON text',
    holds: (value) => isObject(value) || typeof value === 'string',
  },
  {
    message: `nests deeper than the limit of ${LIMITS.nesting} levels`,
    holds: (value) => !nestsDeeperThan(value, LIMITS.nesting),
  },
);

const { cel: _untypedFieldsAreHiddenFromCel, ...oneSource } = exactlyOne<JsonObject>('configMapKeyRef', 'inline');

export const PolicySource = constrained(
  object('A policy document. Set one of the two fields.', {
    configMapKeyRef: optional(keyReference('A ConfigMap key that holds the policy as JSON.')),
    inline: optional(inlineDocument),
  }),
  oneSource,
);
export type PolicySource = Static<typeof PolicySource>;
