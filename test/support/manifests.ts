import { randomBytes } from 'node:crypto';

/** Every secret in the tests starts with this, so that one search finds any leak. */
export const MARKER = 'hush0hush';

export const newSecret = () => MARKER + randomBytes(8).toString('hex');
export const unique = (stem) => `${stem}-${randomBytes(4).toString('hex')}`;
export const newKeys = (stem = 'key') => ({ accesskey: unique(stem), secretkey: newSecret() });

export function resource(kind, namespace, name, spec) {
  return { apiVersion: 'tenantry.dev/v1alpha1', kind, metadata: { name, namespace }, spec };
}

export function secret(namespace, name, values) {
  const data = Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString('base64')]),
  );
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, data };
}

export const configMap = (namespace, name, data) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  data,
});
export const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

export function valuesOf({ data }) {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}

export function allow(actions, bucket = '*') {
  return {
    Version: '2012-10-17',
    Statement: [{ Effect: 'Allow', Action: actions, Resource: [`arn:aws:s3:::${bucket}`] }],
  };
}

export const asStream = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
