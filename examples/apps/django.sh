#!/usr/bin/env bash
# Django admin (Debian's python3-django) over a small shop model. Log in at /admin/.
set -euo pipefail

install() {
	need sqlite3 curl
	/usr/bin/python3 -c 'import django' 2>/dev/null || packages python3-django
}

start() {
	cd "$1"
	mkdir shop
	touch shop/__init__.py
	cat >settings.py <<'PY'
import os
SECRET_KEY = "test-only"
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "shop.urls"
STATIC_URL, MEDIA_URL, MEDIA_ROOT = "/static/", "/media/", os.path.abspath("media")
USE_TZ, TIME_ZONE = True, "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
INSTALLED_APPS = ["shop"] + ["django.contrib." + app for app in
    "admin auth contenttypes sessions messages staticfiles".split()]
MIDDLEWARE = ["django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
    "OPTIONS": {"context_processors": ["django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages"]}}]
PY
	cat >shop/models.py <<'PY'
from django.db import models as m

class Tag(m.Model):
    name = m.CharField(max_length=40, unique=True)
    def __str__(self): return self.name

class Product(m.Model):
    name = m.CharField(max_length=80)
    price = m.DecimalField(max_digits=8, decimal_places=2)
    active = m.BooleanField(default=True)
    notes = m.TextField(blank=True)
    tags = m.ManyToManyField(Tag, blank=True)
    manual = m.FileField(blank=True)
    def __str__(self): return self.name

class Variant(m.Model):
    product = m.ForeignKey(Product, m.CASCADE)
    sku = m.CharField(max_length=20)
    stock = m.IntegerField(default=0)
PY
	cat >shop/urls.py <<'PY'
from django.conf import settings
from django.conf.urls.static import static
from django.contrib import admin
from django.urls import path
from .models import Product, Tag, Variant

class Variants(admin.TabularInline):
    model, extra = Variant, 1

admin.site.register(Tag)
admin.site.register(Product, inlines=[Variants], filter_horizontal=["tags"],
    list_display=["name", "price", "active"], list_editable=["active"])
urlpatterns = [path("admin/", admin.site.urls)] + static("/media/", document_root=settings.MEDIA_ROOT)
PY
	export PYTHONPATH=. DJANGO_SETTINGS_MODULE=settings
	/usr/bin/python3 -m django migrate --run-syncdb >log
	/usr/bin/python3 -m django shell -c '
from django.contrib.auth.models import Group, User
from shop.models import Product, Tag
for name in "qa-alice", "real-bob":
    User.objects.create_superuser(name, name + "@example.test", "correct-horse-9")
for name in "editors", "support":
    Group.objects.create(name=name)
tags = [Tag.objects.create(name=name) for name in ("new", "sale", "eco")]
for name, notes in ("Kettle", "Steel"), ("Toaster", "Two slots\nChrome"), ("Lamp", ""):
    product = Product.objects.create(name=name, price="19.90", notes=notes)
    product.tags.set(tags[:2])
    product.variant_set.create(sku=name.upper() + "-1", stock=5)'
	/usr/bin/python3 -m django runserver --noreload "127.0.0.1:$2" >>log 2>&1 </dev/null &
	echo $! >pid
	ready "$1" "http://127.0.0.1:$2/admin/login/"
}

dump() {
	sqlite3 -readonly -quote -cmd '.timeout 5000' "$1/db.sqlite3" "
		select 'user', id, username, first_name, last_name, email, is_active, is_staff, is_superuser, date_joined from auth_user order by id;
		select 'group', id, name from auth_group order by id;
		select 'user-group', user_id, group_id from auth_user_groups order by 2, 3;
		select 'user-permission', user_id, permission_id from auth_user_user_permissions order by 2, 3;
		select 'group-permission', group_id, permission_id from auth_group_permissions order by 2, 3;
		select 'tag', id, name from shop_tag order by id;
		select 'product', id, name, price, active, json_quote(notes), manual from shop_product order by id;
		select 'product-tag', product_id, tag_id from shop_product_tags order by 2, 3;
		select 'variant', id, product_id, sku, stock from shop_variant order by id;"
	[[ ! -d $1/media ]] || find "$1/media" -type f -printf 'file %P %s\n' | sort
}

# shellcheck source=common.sh
. "$(dirname "$0")/common.sh"
