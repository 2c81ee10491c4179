package jdk.nashorn.api.scripting;

/** Maxwell asks whether each value is one of these, which Java has lacked since 15. None is. */
public final class ScriptObjectMirror {
    private ScriptObjectMirror() {}
}
