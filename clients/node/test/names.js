// Policies, and names that come close to what they refuse.

import { Random } from './random.js';

const LISTS = {
  reserved: ['admin', 'no-reply', 'staff*', '*_bot', '*secret*', 'mod*team', 'مدیر', 'админ*'],
  blocked: ['toad', 'swamp rat', 'وزغ'],
  blocked_anywhere: ['newt', 'ばか'],
  allowed: ['newton'],
};

export const POLICIES = {
  'lists alone': LISTS,
  'ASCII rules': { ...LISTS, min_length: 4, max_length: 14, alphabet: 'a-y0-9' },
  'many languages': {
    ...LISTS,
    preset: 'handle',
    languages: ['en', 'fa', 'ru', 'tr', 'ja'],
    patterns: [{ pattern: '[^0-9].*', message: { en: 'Start with a letter.', fa: 'با حرف آغاز کنید.' } }],
  },
};

export const LISTED = `admin no-reply staff staff.x my_bot topsecrets mod.a.team toad swamp.rat mr.toad9 MrToad newt newton
  toaaad XToadKing t.ttoad neeewt adminnn stafff swammmprat مدیر مدير وزغ وزغ۱۲ админ1 おまえはばか
  Kept kept.two granted Editors`.split(/\s+/);

const ALPHABETS = ['abcdefghijklmnopqrstuvwxy', 'abcdefghijklmnopqrstuvwxy', 'ابپتجدرسشکگلمنوهی', 'абвгдеклмнопрстух', 'acçegğıioösşuü'];
const ALIKE = ['Il1|!iıİ', '0oOо', '4a@Aа', '3eEеé', '5s$Sş', '7t+', '._- ', 'یيى', 'کك', 'هة'];

export class Names extends Random {
  /** Words of one script each. */
  words(count) {
    return Array.from({ length: count }, () => {
      const alphabet = this.pick(ALPHABETS);
      return Array.from({ length: 6 + this.below(6) }, () => this.pick(alphabet)).join('');
    });
  }

  /** Respells a name in ways that one key or another takes for the same. */
  vary(name) {
    for (let changes = this.below(4); changes > 0; changes--) {
      const at = this.below(name.length);
      const [head, tail] = [name.slice(0, at), name.slice(at)];
      const alike = ALIKE.find((group) => group.includes(tail[0])) ?? [tail[0].toUpperCase()];
      name = this.pick([
        name.toUpperCase(),
        name.toLowerCase(),
        name.normalize('NFD'),
        name.replaceAll('m', 'rn'),
        name.replaceAll('rn', 'm'),
        head + tail.slice(0, 1).repeat(2) + tail,
        head + this.pick(alike) + tail.slice(1),
        head + this.pick('._-\u200c') + tail,
        head + String.fromCharCode(1 + this.below(127)) + tail,
        name + this.pick(['1', '۱', 'z', 'é', 'ß', 'Σ', 'ｘ', ' ', '\n', '..', '.x', 'x'.repeat(9)]),
        this.pick(['9', 'x.', '_', 'x', '@', '\ufeff']) + name,
      ]);
    }
    return name;
  }
}
