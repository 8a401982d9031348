import type { ComponentChildren } from "preact";
import { toggleTheme, useTheme } from "../state/theme";
import { Icon, Logo } from "../ui/icon";

export function TopBar({ children }: { children?: ComponentChildren }) {
  const dark = useTheme() === "dark";
  const label = `Switch to the ${dark ? "light" : "dark"} theme`;
  return (
    <header class="top-bar">
      <Logo />
      {children}
      <button type="button" class="plain" aria-label={label} title={label} onClick={toggleTheme}>
        <Icon name={dark ? "sun" : "moon"} />
      </button>
    </header>
  );
}
