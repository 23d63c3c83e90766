from mirror.settings import ConfigPath, Settings


class FolderSettings(Settings):
    path: ConfigPath
    exclude: tuple[str, ...] = ()  # globs on a name, or with a slash on the path; case is ignored
    allow_empty: bool = False  # whether an empty root, or a mount that is gone, means deletion
