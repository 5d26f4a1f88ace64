"""CheckView's own sentences, in the extension's languages. The translations are model-written."""

# ruff: noqa: RUF001

from typing import NamedTuple

from django.utils.translation import get_language


class Phrases(NamedTuple):
    # Takes `seconds`, and English's plural `s`. The others avoid a noun that must agree.
    too_many: str
    too_long: str
    unavailable: str


_BY_LANGUAGE = {
    "en": Phrases(
        "Too many requests. Try again in {seconds} second{s}.",
        "That is far too long for a name.",
        "Could not check that name. Try again.",
    ),
    "ar": Phrases(
        "طلبات كثيرة جدًا. حاول مرة أخرى بعد {seconds} ث.",
        "هذا أطول بكثير من أن يكون اسمًا.",
        "تعذّر التحقق من هذا الاسم. حاول مرة أخرى.",
    ),
    "de": Phrases(
        "Zu viele Anfragen. Bitte in {seconds} s erneut versuchen.",
        "Das ist viel zu lang für einen Namen.",
        "Der Name konnte nicht geprüft werden. Bitte erneut versuchen.",
    ),
    "es": Phrases(
        "Demasiadas solicitudes. Vuelve a intentarlo en {seconds} s.",
        "Es demasiado largo para un nombre.",
        "No se pudo comprobar ese nombre. Vuelve a intentarlo.",
    ),
    "fa": Phrases(
        "درخواست‌ها بیش از حد است. {seconds} ثانیه دیگر دوباره تلاش کنید.",
        "این برای یک نام بسیار طولانی است.",
        "بررسی این نام ممکن نشد. دوباره تلاش کنید.",
    ),
    "fr": Phrases(
        "Trop de requêtes. Réessayez dans {seconds} s.",
        "C’est beaucoup trop long pour un nom.",
        "Impossible de vérifier ce nom. Réessayez.",
    ),
    "ja": Phrases(
        "リクエストが多すぎます。{seconds}秒後にもう一度お試しください。",
        "名前としては長すぎます。",
        "名前を確認できませんでした。もう一度お試しください。",
    ),
    "pt": Phrases(
        "Muitas solicitações. Tente novamente em {seconds} s.",
        "Isso é longo demais para um nome.",
        "Não foi possível verificar esse nome. Tente novamente.",
    ),
    "ru": Phrases(
        "Слишком много запросов. Повторите попытку через {seconds} с.",
        "Это слишком длинно для имени.",
        "Не удалось проверить имя. Повторите попытку.",
    ),
    "tr": Phrases(
        "Çok fazla istek var. {seconds} saniye sonra tekrar deneyin.",
        "Bu, bir ad için fazla uzun.",
        "Bu ad denetlenemedi. Tekrar deneyin.",
    ),
    "zh": Phrases(
        "请求过多，请在 {seconds} 秒后重试。",
        "名称太长了。",
        "无法检查该名称，请重试。",
    ),
}


def phrases() -> Phrases:
    """Returns the sentences in the active language, or else in English."""
    language = (get_language() or "").lower().partition("-")[0]
    return _BY_LANGUAGE.get(language, _BY_LANGUAGE["en"])
