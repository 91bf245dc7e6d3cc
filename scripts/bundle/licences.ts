import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

interface Manifest {
  name: string;
  version: string;
  license?: string;
  author?: string | { name: string };
}

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[sc]e|copying|notice)/i;

function noticeOf(folder: string): string {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
  const texts = readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  if (!license && texts.length === 0) throw new Error(`${name} has no licence, so it cannot be bundled`);
  const by = typeof author === 'object' ? author.name : author;
  const heading = [`${name} ${version}`, license && `Licence: ${license}`, by && `Author: ${by}`];
  return [heading.filter(Boolean).join('\n'), ...texts].join('\n\n');
}

/** The licence and notices of each package that one of these files is in. */
export function licencesOf(modules: string[]): string {
  const folders = new Set(modules.flatMap((path) => PACKAGE_FOLDER.exec(path.replaceAll('\\', '/'))?.[0] ?? []));
  const notices = [...new Set([...folders].map(noticeOf))].sort();
  return `${['Tenantry includes code from these packages.', ...notices].join(`\n\n${'='.repeat(80)}\n\n`)}\n`;
}
