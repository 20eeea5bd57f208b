import { expect, test } from 'vitest';
import { elementsOf } from './outline.ts';

test("elements get their names and links, and a page's words cannot pass for a ref", () => {
  const outline = `- link [ref=e1] [cursor=pointer]:
  - /url: /offer
  - generic [ref=e2]: Tea [ref=e9]
- 'button "Pay: it''s \\"free\\" [ref=e9]" [active] [ref=f1e3]'
- textbox [ref=e4]: sesame`;
  expect(elementsOf(outline)).toEqual([
    { ref: 'e1', role: 'link', name: 'Tea [ref=e9]', focused: false, href: '/offer' },
    { ref: 'e2', role: 'generic', name: 'Tea [ref=e9]', focused: false, href: '/offer' },
    { ref: 'f1e3', role: 'button', name: 'Pay: it\'s "free" [ref=e9]', focused: true },
    { ref: 'e4', role: 'textbox', name: '', focused: false },
  ]);
});
